/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "daemon/server/base/refusal.h"
#include "daemon/server/plan/branches.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/server/plan/rings.h"
#include "daemon/server/plan/scope.h"

#define DEFAULT_COUNTERS                                                                           \
    "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},"                \
    "{branches,branch-misses}"

/* The sampler and the recorder may each add a thread for this many CPUs. */
#define CPUS_PER_THREAD 16
#define THREADS_MAX 7

/* Tracing distorts CPU time, and has a cost of its own, so the default clock beside it is slow. */
#define FREQUENCY_BESIDE_TRACING 199

static uint64_t default_frequency(const StartSpec *spec)
{
    bool only_traces = (spec->heap || spec->syscalls) && !spec->events && !spec->off_cpu;

    return only_traces ? FREQUENCY_BESIDE_TRACING : DEFAULT_FREQUENCY;
}

static int plan_rates(const StartSpec *spec, Job *job, Error *error)
{
    uint64_t period = spec->period, frequency = spec->frequency;
    const PlannedEvent *first = job->plan.events;

    job->sampler.rate_is_default = !frequency && !period && !first->frequency && !first->period;

    PLAN_FOREACH(event, &job->plan) {
        if (!event->frequency && !event->period) {
            event->period = period;
            event->frequency = period ? 0 : frequency ?: default_frequency(spec);
        }
        if (event->frequency > LIMIT_FREQUENCY)
            return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                             "the frequency is too high: the limit is %d Hz", LIMIT_FREQUENCY);
        if (event->period > INT64_MAX)
            return error_set(error, PROTOCOL_LIMIT_EXCEEDED, "the period of %s is too large",
                             event->name);
    }
    return 0;
}

/* Appends an event of each kind from FIRST to LAST. */
static int add_events(Plan *plan, EventKind first, EventKind last, Error *error)
{
    for (EventKind kind = first; kind <= last; kind++) {
        const char *name = event_traits(kind)->stored_name;

        if (plan->n_events == LIMIT_EVENTS)
            return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                             "too many events: the limit is %d, with %s", LIMIT_EVENTS, name);

        PlannedEvent *event = &plan->events[plan->n_events++];
        *event = (PlannedEvent){ .is_software = true, .kind = kind, .period = 1 };
        snprintf(event->name, sizeof event->name, "%s", name);
        snprintf(event->text, sizeof event->text, "%s", name);
    }
    return 0;
}

static int add_off_cpu(Plan *plan, Error *error)
{
    const PlannedEvent *first = plan->events;

    if (!event_is_clock(first) || first->modifiers.exclude_user || first->modifiers.exclude_kernel)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "time off the CPU adds up only with all time on it, so the first event "
                         "must be cpu-clock or task-clock, and not %s",
                         first->name);

    int r = add_events(plan, EVENT_KIND_OFF_CPU, EVENT_KIND_OFF_CPU, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(code, plan->events[plan->n_events - 1].codes)
        *code = (EventCode){ true, PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CONTEXT_SWITCHES } };
    return 0;
}

static int plan_sampling(const StartSpec *spec, const PlanContext *context, const CorePmus *pmus,
                         Job *job, Error *error)
{
    const char *events = spec->events;

    if (!events && (spec->off_cpu || spec->heap || spec->syscalls))
        events = "cpu-clock";
    job->sampler.has_fallback = !events;

    int r = resolve_events(pmus, events ?: DEFAULT_SAMPLED_EVENTS, &job->plan, error);
    if (r < 0)
        return refusal_from_errno(r);
    r = plan_rates(spec, job, error);
    if (r < 0)
        return r;
    r = spec->off_cpu ? add_off_cpu(&job->plan, error) : 0;
    if (r < 0)
        return r;

    if (spec->call_graph == CALL_GRAPH_DWARF)
        job->plan.stack_bytes =
            spec->stack_bytes ? (uint32_t)(spec->stack_bytes + 7) & ~7U : LIMIT_STACK_BYTES;
    return branches_choose(pmus, spec->branches, context->has_emulator, job, error);
}

static uint64_t count_cpus(void)
{
    return (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static int plan_counting(const StartSpec *spec, const CorePmus *pmus, Job *job, Error *error)
{
    SamplerJob *sampler = &job->sampler;
    Plan *plan = &job->plan;

    sampler->counts_each_cpu = spec->per_cpu;
    sampler->interval_usec = spec->interval_usec;

    int r = resolve_events(pmus, spec->events ?: DEFAULT_COUNTERS, plan, error);
    if (r < 0 || !sampler->interval_usec)
        return refusal_from_errno(r);

    bool by_cpu = sampler->counts_each_cpu || plan->is_system_wide || plan->n_kinds > 1;
    uint64_t readings = plan->n_events * (by_cpu ? count_cpus() : 1);
    uint64_t shortest =
        MAX(LIMIT_INTERVAL_USEC_MIN, readings * USEC_PER_SEC / LIMIT_READINGS_PER_SECOND);
    if (sampler->interval_usec < shortest)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "the interval is too short: the limit for these counters is %" PRIu64
                         " ms",
                         (shortest + 999) / 1000);
    return 0;
}

/* A timer interrupts other users' tasks in its cgroup too. So a plan that asks for more than its
 * owner may impose on those gets events on its own tasks. */
static void choose_collector(const StartSpec *spec, const PlanContext *context, Job *job)
{
    Plan *plan = &job->plan;
    bool needs_timer_for_emulator =
        plan->branches == BRANCHES_EMULATED && !plan_first_event_can_trigger(plan);

    job->sampler.uses_collector =
        !plan->counts && context->has_collector &&
        (plan->is_system_wide ||
         plan_interrupt_rate(plan) <= LIMIT_SHARED_RATE - LIMIT_EMULATED_FREQUENCY) &&
        plan->n_events + needs_timer_for_emulator <= LIMIT_EVENTS;
    job->sampler.counts_usage = plan->counts && context->has_collector && !plan->is_system_wide;
    if (job->sampler.uses_collector)
        return;

    plan->stack_bytes = MIN(plan->stack_bytes,
                            spec->stack_bytes ? LIMIT_PERF_STACK_BYTES : DEFAULT_PERF_STACK_BYTES);
}

/* Only the collector's hooks give these events. */
static int add_traced_events(const StartSpec *spec, const PlanContext *context, Job *job,
                             Error *error)
{
    Plan *plan = &job->plan;
    int r = 0;

    if (!job->sampler.uses_collector && (spec->heap || spec->syscalls))
        return error_set(error, PROTOCOL_UNSUPPORTED, "%s needs profd's BPF program, %s",
                         spec->heap ? "--heap" : "--syscalls",
                         context->has_collector ? "which takes no such rate; lower it"
                                                : "and 'profctl status' says why that is missing");

    if (spec->heap)
        r = add_events(plan, EVENT_KIND_HEAP_ALLOCATED, EVENT_KIND_HEAP_LEAKED, error);
    if (r == 0 && spec->syscalls)
        r = add_events(plan, EVENT_KIND_SYSCALLS, EVENT_KIND_PATH_ERRORS, error);
    if (r == 0 && spec->off_cpu && job->sampler.uses_collector && plan->n_events < LIMIT_EVENTS)
        r = add_events(plan, EVENT_KIND_WAKERS, EVENT_KIND_WAKERS, error);
    return r;
}

static int size_rings(const PlanContext *context, Request *request, Error *error)
{
    const Plan *plan = &request->job->plan;
    uint64_t left = context->ring_bytes_left;
    uint64_t stack_bytes = plan->stack_bytes, frequency = plan->events->frequency;

    request->ring_bytes = rings_choose_sizes(request->job, count_cpus(), left);
    request->info.asked_stack_bytes = plan->stack_bytes < stack_bytes ? stack_bytes : 0;
    request->info.asked_frequency = plan->events->frequency < frequency ? frequency : 0;
    if (request->ring_bytes > left)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "your recordings would lock more memory than ring_memory_per_user allows "
                         "(%" PRIu64 " MiB); stop one first",
                         context->config->ring_memory_per_user / MIB);
    return 0;
}

static Job *job_new(const StartSpec *spec, const PlanContext *context)
{
    const Config *config = context->config;
    const Peer *peer = context->peer;
    const Peer *worker = spec->is_system_wide || !peer ? &config->service_user : peer;
    Job *job = must_calloc(1, sizeof *job + worker->n_groups * sizeof(gid_t));

    job->uid = worker->uid;
    job->gid = worker->gid;
    for (job->n_groups = 0; job->n_groups < worker->n_groups; job->n_groups++)
        job->groups[job->n_groups] = worker->groups[job->n_groups];

    job->n_threads = config->drain_threads
                         ? (unsigned)config->drain_threads - 1
                         : (unsigned)MIN(count_cpus() / CPUS_PER_THREAD, THREADS_MAX);
    job->plan.is_system_wide = spec->is_system_wide;
    job->plan.is_background = !peer;
    job->plan.counts = spec->counts;
    job->plan.call_graph = spec->call_graph;
    job->sampler.hides_kernel = context->hides_kernel;
    job->sampler.caller = peer ? peer->pid : 0;
    job->sampler.names_kernel_branches = peer && peer->uid == 0;
    job->sampler.pid = spec->pid;
    memcpy(job->sampler.threads, spec->threads, sizeof spec->threads);
    job->sampler.launch = spec->launch;
    job->sampler.ends_with_caller = spec->ends_with_caller;
    job->sampler.has_memory_broker = spec->has_memory_broker;
    job->sampler.delay_usec = spec->delay_usec;
    job->sampler.duration_usec = spec->duration_usec;
    job->recorder.reads_arguments = peer && !spec->no_command_lines;
    job->recorder.size_limit = config->recording_size;
    return job;
}

/* The client's command and labels are masked here, before they are kept or logged. */
static int copy_description(const StartSpec *spec, RecordingInfo *info, Error *error)
{
    json_object_put(info->command);
    info->command = command_mask(spec->command);
    if (!spec->labels)
        return 0;

    json_object_put(info->labels);
    info->labels = labels_mask(spec->labels);
    return refusal_from_errno(labels_check(info->labels, error));
}

static void describe_job(const Job *job, RecordingInfo *info)
{
    struct utsname system;

    uname(&system);
    snprintf(info->host, sizeof info->host, "%s", system.nodename);
    snprintf(info->kernel, sizeof info->kernel, "%s", system.release);
    snprintf(info->architecture, sizeof info->architecture, "%s", system.machine);
    if (!job->plan.is_system_wide)
        snprintf(info->scope, sizeof info->scope, "%s",
                 job->sampler.launch ? "command" : "process");
    snprintf(info->call_graph, sizeof info->call_graph, "%s",
             call_graph_name(job->plan.call_graph));
    snprintf(info->branches, sizeof info->branches, "%s", branches_name(job->plan.branches));
    info->is_always_on = job->plan.is_background;
    info->counts = job->plan.counts;
    info->is_paused = job->sampler.delay_usec > 0;
    info->per_cpu = job->sampler.counts_each_cpu;
    info->stack_bytes = job->plan.stack_bytes;
}

int plan_request(const StartSpec *spec, const PlanContext *context, Request *ret, Error *error)
{
    Job *job = job_new(spec, context);
    CorePmus pmus;

    *ret = (Request){ .job = job, .cgroup_fd = -1 };
    info_init(&ret->info);
    pmus_read(PMU_DIRECTORY, &pmus);

    int r = copy_description(spec, &ret->info, error);
    if (r < 0)
        return r;
    r = spec->is_system_wide ? scope_open(spec, context->unit_cgroup, ret, error) : 0;
    if (r < 0)
        return r;
    r = spec->counts ? plan_counting(spec, &pmus, job, error)
                     : plan_sampling(spec, context, &pmus, job, error);
    if (r < 0)
        return r;

    choose_collector(spec, context, job);
    r = add_traced_events(spec, context, job, error);
    if (r < 0)
        return r;

    r = size_rings(context, ret, error);
    if (r < 0)
        return r;

    describe_job(job, &ret->info);
    return 0;
}
