#include "daemon/server/plan/request.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/varlink/protocol.h"
#include "daemon/server/base/account.h"
#include "daemon/server/plan/branches.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/server/plan/rings.h"
#include "daemon/server/plan/scope.h"

#define DEFAULT_COUNTERS                                                                           \
    "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},"                \
    "{branches,branch-misses}"

/* Threads that a sampler and a recorder may each add. */
#define CPUS_PER_THREAD 16
#define THREADS_MAX 7

static const char *const call_graphs[] = {
    [CALL_GRAPH_DWARF] = "dwarf",
    [CALL_GRAPH_FP] = "fp",
    [CALL_GRAPH_NONE] = "none",
};

static int read_rates(json_object *parameters, Job *job, Error *error)
{
    uint64_t period = json_get_integer(parameters, "period");
    uint64_t frequency = json_get_integer(parameters, "frequency");
    const PlannedEvent *first = job->plan.events;

    if (frequency && period)
        return error_set(error, -EINVAL, "give a frequency or a period, not both");
    job->sampler.rate_is_default = !frequency && !period && !first->frequency && !first->period;

    PLAN_FOREACH(event, &job->plan) {
        if (!event->frequency && !event->period) {
            event->period = period;
            event->frequency = period ? 0 : frequency ?: DEFAULT_FREQUENCY;
        }
        if (event->frequency > LIMIT_FREQUENCY)
            return error_set(error, -E2BIG, "the frequency is too high: the limit is %d Hz",
                             LIMIT_FREQUENCY);
        if (event->period > INT64_MAX)
            return error_set(error, -E2BIG, "the period of %s is too large", event->name);
    }
    return 0;
}

static int read_call_graph(json_object *parameters, Plan *plan, Error *error)
{
    const char *name = json_get_text(parameters, "callGraph", call_graphs[CALL_GRAPH_DWARF]);
    uint64_t bytes = json_get_integer(parameters, "stackBytes");
    size_t i = 0;

    while (i < ELEMENTSOF(call_graphs) && !streq(call_graphs[i], name))
        i++;
    if (i == ELEMENTSOF(call_graphs))
        return error_set(error, -EINVAL, "unknown call graph '%.40s'; use dwarf, fp or none", name);
    if (bytes && i != CALL_GRAPH_DWARF)
        return error_set(error, -EINVAL, "only the dwarf call graph takes a stack size");
    if (bytes > LIMIT_STACK_BYTES)
        return error_set(error, -E2BIG, "the stack size is too large: the limit is %d bytes",
                         LIMIT_STACK_BYTES);

    plan->call_graph = (CallGraph)i;
    if (i == CALL_GRAPH_DWARF)
        plan->stack_bytes = bytes ? (uint32_t)(bytes + 7) & ~7U : LIMIT_STACK_BYTES;
    return 0;
}

/* KEYS ends with NULL. */
static int refuse_any(json_object *parameters, const char *const *keys, const char *why,
                      Error *error)
{
    for (; *keys; keys++)
        if (json_object_object_get(parameters, *keys))
            return error_set(error, -EINVAL, "\"%s\" is only for %s", *keys, why);
    return 0;
}

static int add_off_cpu(Plan *plan, Error *error)
{
    const PlannedEvent *first = plan->events;

    if (!first->is_clock || first->modifiers.exclude_user || first->modifiers.exclude_kernel)
        return error_set(error, -EINVAL,
                         "time off the CPU adds up only with all time on it, so the first event "
                         "must be cpu-clock or task-clock, and not %s",
                         first->name);
    if (plan->n_events == LIMIT_EVENTS)
        return error_set(error, -E2BIG, "too many events: the limit is %d, with " EVENT_OFF_CPU,
                         LIMIT_EVENTS);

    PlannedEvent *event = &plan->events[plan->n_events++];
    *event = (PlannedEvent){ EVENT_OFF_CPU, EVENT_OFF_CPU, .is_software = true, .is_off_cpu = true,
                             .period = 1 };
    ARRAY_FOREACH(code, event->codes)
        *code = (EventCode){ true, PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CONTEXT_SWITCHES } };
    return 0;
}

static int read_sampling(const Server *server, const CorePmus *pmus, json_object *parameters,
                         Job *job, Error *error)
{
    bool off_cpu = json_get_boolean(parameters, "offCpu");
    const char *events = json_get_text(parameters, "events", off_cpu ? "cpu-clock" : NULL);

    job->sampler.has_fallback = !events;
    int r =
        refuse_any(parameters, (const char *[]){ "perCpu", "intervalUsec", NULL }, "counts", error)
            ?: resolve_events(pmus, events ?: DEFAULT_SAMPLED_EVENTS, &job->plan, error);
    if (r < 0)
        return r;

    r = read_rates(parameters, job, error) ?: read_call_graph(parameters, &job->plan, error);
    if (r == 0 && off_cpu)
        r = add_off_cpu(&job->plan, error);
    return r
               ?: branches_choose(server, pmus, json_get_text(parameters, "branches", NULL), job,
                                  error);
}

static uint64_t count_cpus(void)
{
    return (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static int read_counting(const CorePmus *pmus, json_object *parameters, Job *job, Error *error)
{
    static const char *const keys[] = { "frequency", "period", "callGraph", "stackBytes",
                                        "branches",  "offCpu", NULL };
    SamplerJob *sampler = &job->sampler;
    Plan *plan = &job->plan;

    plan->call_graph = CALL_GRAPH_NONE;
    sampler->counts_each_cpu = json_get_boolean(parameters, "perCpu");
    sampler->interval_usec = json_get_integer(parameters, "intervalUsec");

    int r = refuse_any(parameters, keys, "samples", error)
                ?: resolve_events(pmus, json_get_text(parameters, "events", DEFAULT_COUNTERS), plan,
                                  error);
    if (r < 0 || !sampler->interval_usec)
        return r;

    bool by_cpu = sampler->counts_each_cpu || plan->is_system_wide || plan->n_kinds > 1;
    uint64_t readings = plan->n_events * (by_cpu ? count_cpus() : 1);
    uint64_t shortest =
        MAX(LIMIT_INTERVAL_USEC_MIN, readings * USEC_PER_SEC / LIMIT_READINGS_PER_SECOND);
    if (sampler->interval_usec < shortest)
        return error_set(error, -E2BIG,
                         "the interval is too short: the limit for these counters is %" PRIu64
                         " ms",
                         (shortest + 999) / 1000);
    return 0;
}

static int check_room(const Server *server, const Account *account, Error *error)
{
    uint64_t free_bytes = store_free_bytes(&server->store);

    if (server->is_stopping)
        return error_set(error, -ESHUTDOWN, "profd is shutting down");
    if (account->running >= server->config.running_per_user)
        return error_set(error, -E2BIG,
                         "you have too many running recordings: running_per_user is %" PRIu64
                         "; stop one first",
                         server->config.running_per_user);
    if (free_bytes < server->config.keep_free)
        return error_set(error, -E2BIG,
                         "profd's disk has only %" PRIu64 " MiB free, and keep_free is %" PRIu64
                         " MiB; delete some recordings",
                         free_bytes / MIB, server->config.keep_free / MIB);
    return 0;
}

/* A timer interrupts other users' tasks in its cgroup too. So a plan that asks for more than its
 * owner may impose on those gets events on its own tasks. */
static void choose_collector(Server *server, json_object *parameters, Job *job)
{
    Plan *plan = &job->plan;
    bool needs_timer_for_emulator =
        plan->branches == BRANCHES_EMULATED && !plan_first_event_can_trigger(plan);

    job->sampler.uses_collector =
        !plan->counts && collector_is_available(&server->collector) &&
        (plan->is_system_wide ||
         plan_interrupt_rate(plan) <= LIMIT_SHARED_RATE - LIMIT_EMULATED_FREQUENCY) &&
        plan->n_events + needs_timer_for_emulator <= LIMIT_EVENTS;
    if (job->sampler.uses_collector)
        return;

    bool is_default = !json_get_integer(parameters, "stackBytes");
    plan->stack_bytes =
        MIN(plan->stack_bytes, is_default ? DEFAULT_PERF_STACK_BYTES : LIMIT_PERF_STACK_BYTES);
}

static int size_rings(const Server *server, const Account *account, Request *request, Error *error)
{
    const Plan *plan = &request->job->plan;
    uint64_t budget = server->config.ring_memory_per_user;
    uint64_t left = budget - MIN(budget, account->ring_bytes);
    uint64_t stack_bytes = plan->stack_bytes, frequency = plan->events->frequency;

    request->ring_bytes = rings_choose_sizes(request->job, count_cpus(), left);
    request->info.asked_stack_bytes = plan->stack_bytes < stack_bytes ? stack_bytes : 0;
    request->info.asked_frequency = plan->events->frequency < frequency ? frequency : 0;
    if (request->ring_bytes > left)
        return error_set(error, -E2BIG,
                         "your recordings would lock more memory than ring_memory_per_user allows "
                         "(%" PRIu64 " MiB); stop one first",
                         budget / MIB);
    return 0;
}

static Job *job_new(const Server *server, const Peer *peer, json_object *parameters)
{
    bool is_system_wide = !peer || start_is_system_wide(parameters);
    const Peer *worker = is_system_wide ? &server->config.service_user : peer;
    Job *job = must_calloc(1, sizeof *job + worker->n_groups * sizeof(gid_t));

    job->uid = worker->uid;
    job->gid = worker->gid;
    for (job->n_groups = 0; job->n_groups < worker->n_groups; job->n_groups++)
        job->groups[job->n_groups] = worker->groups[job->n_groups];

    job->n_threads = server->config.drain_threads
                         ? (unsigned)server->config.drain_threads - 1
                         : (unsigned)MIN(count_cpus() / CPUS_PER_THREAD, THREADS_MAX);
    job->plan.is_system_wide = is_system_wide;
    job->plan.is_background = !peer;
    job->plan.counts = json_get_boolean(parameters, "counts");
    job->sampler.caller = peer ? peer->pid : 0;
    job->sampler.names_kernel_branches = peer && peer->uid == 0;
    job->sampler.pid = (pid_t)json_get_integer(parameters, "pid");
    job->sampler.launch = json_get_boolean(parameters, "launch");
    job->sampler.ends_with_caller = json_get_boolean(parameters, "endsWithCaller");
    job->sampler.has_memory_broker = json_get_boolean(parameters, "willLend");
    job->sampler.duration_usec = json_get_integer(parameters, "durationUsec");
    job->recorder.reads_arguments = peer && !json_get_boolean(parameters, "noCommandLines");
    job->recorder.size_limit = server->config.recording_size;
    return job;
}

static int read_threads(json_object *parameters, SamplerJob *job, Error *error)
{
    json_object *threads = json_get(parameters, "threads", json_type_array);

    if (!threads)
        return 0;
    if (!job->pid || job->launch || json_length(threads) == 0)
        return error_set(error, -EINVAL, "\"threads\" names some of a running process's threads");
    if (json_length(threads) > LIMIT_THREADS)
        return error_set(error, -E2BIG, "too many threads: the limit is %d; name their process",
                         LIMIT_THREADS);

    for (size_t i = 0; i < json_length(threads); i++)
        job->threads[i] = (uint32_t)json_object_get_int(json_object_array_get_idx(threads, i));
    return 0;
}

/* The client's command and labels are masked here, before they are kept or logged. */
static int read_description(json_object *parameters, RecordingInfo *info, Error *error)
{
    json_object *labels = json_get(parameters, "labels", json_type_object);

    json_object_put(info->command);
    info->command = command_mask(json_get(parameters, "command", json_type_array));
    if (!labels)
        return 0;

    json_object_put(info->labels);
    info->labels = labels_mask(labels);
    return labels_check(info->labels, error);
}

static void describe_job(const Server *server, const Job *job, RecordingInfo *info)
{
    struct utsname system;

    uname(&system);
    snprintf(info->host, sizeof info->host, "%s", system.nodename);
    snprintf(info->kernel, sizeof info->kernel, "%s", system.release);
    snprintf(info->architecture, sizeof info->architecture, "%s", system.machine);
    if (!job->plan.is_system_wide)
        snprintf(info->scope, sizeof info->scope, "%s",
                 job->sampler.launch ? "command" : "process");
    snprintf(info->call_graph, sizeof info->call_graph, "%s", call_graphs[job->plan.call_graph]);
    snprintf(info->branches, sizeof info->branches, "%s", branches_name(job->plan.branches));
    info->is_always_on = job->plan.is_background;
    info->counts = job->plan.counts;
    info->per_cpu = job->sampler.counts_each_cpu;
    info->stack_bytes = job->plan.stack_bytes;
    info->kernel_symbols = server->symbols.fd >= 0 && !job->sampler.hides_kernel;
}

int request_read(Server *server, const Connection *client, json_object *parameters,
                 const char *unit_cgroup, Request *ret, Error *error)
{
    const Peer *peer = client ? &client->peer : NULL;
    Job *job = job_new(server, peer, parameters);
    CorePmus pmus;

    *ret = (Request){ .job = job, .cgroup_fd = -1 };
    info_init(&ret->info);
    ret->info.owner = peer ? peer->uid : 0;
    ret->info.account = client ? client->account->uid : 0;
    job->sampler.hides_kernel =
        client && !client->is_administrator && !server->config.kernel_frames;
    pmus_read(PMU_DIRECTORY, &pmus);

    const Account *account = client ? client->account : &(Account){};
    int r = read_description(parameters, &ret->info, error)
                ?: read_threads(parameters, &job->sampler, error)
                ?: check_room(server, account, error)
                ?: job->plan.is_system_wide ? scope_read(parameters, unit_cgroup, ret, error) : 0;
    if (r == 0)
        r = job->plan.counts ? read_counting(&pmus, parameters, job, error)
                             : read_sampling(server, &pmus, parameters, job, error);
    if (r == 0)
        choose_collector(server, parameters, job);
    r = r ?: size_rings(server, account, ret, error);
    if (r == 0 && client)
        r = retention_admit(server, account->uid, error);
    if (r < 0)
        return r;

    server_refresh_symbols(server);
    describe_job(server, job, &ret->info);
    return 0;
}

void request_done(Request *request)
{
    free(TAKE_PTR(request->job));
    info_done(&request->info);
    closep(&request->cgroup_fd);
}
