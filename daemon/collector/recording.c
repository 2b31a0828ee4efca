/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/recording.h"

#include <bpf/bpf.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/collector/cgroups.h"
#include "daemon/collector/event-sets.h"
#include "daemon/collector/notices.h"
#include "daemon/collector/rings.h"

/* A thread that starts during a pass may be missed, until its parent has joined. */
#define JOIN_PASSES_MAX 8
#define LONG_WAIT_NSEC (500 * NSEC_PER_MSEC)

/* Copies only what timers need of a plan, so that as many recordings as possible share them. */
static Plan *make_timer_plan(const Plan *from)
{
    Plan *plan = plan_copy(from);

    while (plan->n_events > 0 && !event_needs_timer(&plan->events[plan->n_events - 1]))
        plan->n_events--;
    plan->has_cgroup_ids = false;
    plan->call_graph = CALL_GRAPH_NONE;

    /* The kernel runs a program on a precise event only if that takes call chains. */
    PLAN_FOREACH(event, plan)
        if (event->modifiers.precision > 0 && !event->is_software)
            plan->call_graph = CALL_GRAPH_FP;
    return plan;
}

/* The first event's ticks trigger the emulator if that is a clock. Otherwise it gets its own. */
static int plan_triggers(Plan *plan, BpfRecording *settings)
{
    uint64_t period = plan_trigger_period(plan), tick = plan_period_nsec(plan);

    if (plan_first_event_can_trigger(plan)) {
        settings->trigger_stride = (uint32_t)((period + tick - 1) / tick);
        return 0;
    }
    if (plan->n_events == LIMIT_EVENTS)
        return -E2BIG;

    settings->trigger_stride = 1;
    settings->trigger_index = plan->n_events;
    PlannedEvent *clock = &plan->events[plan->n_events++];
    *clock = (PlannedEvent){ .is_software = true, .kind = EVENT_KIND_CPU_TIME, .period = period };
    ARRAY_FOREACH(code, clock->codes)
        *code = (EventCode){ true, PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CPU_CLOCK } };
    return 0;
}

static uint32_t choose_flags(const CollectorSpec *spec)
{
    const Plan *plan = &spec->plan;
    const struct {
        bool is_set;
        uint32_t flag;
    } choices[] = {
        { plan->call_graph != CALL_GRAPH_NONE, WANTS_CALL_GRAPH },
        { plan->call_graph == CALL_GRAPH_FP, WANTS_USER_CHAIN },
        { plan->branches == BRANCHES_HARDWARE, WANTS_BRANCHES },
        { plan->is_background, WANTS_FEW_WAKEUPS },
        { spec->wants_arguments, WANTS_ARGUMENTS },
        { spec->slows_triggers, WANTS_SLOWER_TRIGGERS },
        { spec->threads[0] != 0, WANTS_CHOSEN_THREADS },
        { spec->owner == 0, WANTS_EVERY_TASK },
        { plan_has_kind(plan, EVENT_KIND_SYSCALLS), WANTS_SYSCALLS },
        { plan_has_kind(plan, EVENT_KIND_HEAP_ALLOCATED), WANTS_HEAP },
        { plan_has_kind(plan, EVENT_KIND_WAKERS), WANTS_WAKERS },
        { plan->counts, WANTS_TOTALS_ONLY },
    };
    uint32_t flags = 0;

    ARRAY_FOREACH(choice, choices)
        flags |= choice->is_set ? choice->flag : 0;
    return flags;
}

static int publish_settings(const CollectorState *collector, CollectedRecording *recording,
                            const CollectorSpec *spec, int cgroup_fd)
{
    BpfRecording settings = { .flags = choose_flags(spec),
                              .owner = spec->owner,
                              .ptrace_namespace = spec->ptrace_namespace,
                              .stack_bytes = MIN(spec->plan.stack_bytes, LIMIT_STACK_BYTES),
                              .n_events = recording->timer_plan->n_events,
                              .is_paused = spec->is_paused };
    uint64_t scope_id = 0;

    if (plan_records_off_cpu(&spec->plan))
        settings.off_cpu_period = MIN(plan_period_nsec(&spec->plan), NSEC_PER_SEC);

    int r = cgroup_fd < 0 ? 0 : cgroup_identify(cgroup_fd, &scope_id, &settings.scope_level);
    if (r == 0 && spec->plan.branches == BRANCHES_EMULATED)
        r = plan_triggers(recording->timer_plan, &settings);
    if (r < 0)
        return r;

    settings.scope_id = scope_id;
    return bpf_map_update_elem(collector->program.recordings, &recording->id, &settings,
                               BPF_NOEXIST);
}

/* Making a ring can take milliseconds on a busy machine. Every sampler's round needs the mutex, so
 * it is released meanwhile. Only the recording's own thread closes the recording. */
static int install_ring(CollectorState *collector, const CollectedRecording *recording,
                        uint32_t cpu, uint64_t bytes)
{
    pthread_mutex_unlock(&collector->mutex);
    int fd = ring_install(&collector->program, recording->id, cpu, bytes);
    pthread_mutex_lock(&collector->mutex);
    return fd;
}

static int install_emulator_rings(CollectorState *collector, CollectedRecording *recording)
{
    _cleanup_vector_ IdVector cpus = {};

    /* The collector's list may change while the mutex is released. */
    VECTOR_FOREACH(cpu, &collector->present_cpus)
        VECTOR_PUSH(&cpus, *cpu);

    recording->emulator_ring_bytes = collector_emulator_ring_bytes(cpus.n);
    VECTOR_FOREACH(cpu, &cpus) {
        int fd = install_ring(collector, recording, *cpu, recording->emulator_ring_bytes);
        if (fd < 0)
            return fd;

        while (recording->emulator_rings.n < *cpu)
            VECTOR_PUSH(&recording->emulator_rings, -1);
        VECTOR_PUSH(&recording->emulator_rings, fd);
    }
    return 0;
}

/* Replaces one id by another among the system-wide recordings that follow context switches. */
static int replace_off_cpu_scope(BpfGlobals *globals, uint32_t from, uint32_t to)
{
    uint32_t place = 0, n = SCOPES_MAX;

    while (place < SCOPES_MAX && globals->off_cpu_scopes[place] != from)
        place++;
    if (place == SCOPES_MAX)
        return -EUSERS;

    globals->off_cpu_scopes[place] = to;
    while (n > 0 && globals->off_cpu_scopes[n - 1] == 0)
        n--;
    globals->n_off_cpu_scopes = n;
    return 0;
}

static int hold_hooks(CollectorState *collector, CollectedRecording *recording, const Plan *plan)
{
    const bool is_needed[N_HOOK_SETS] = {
        [HOOKS_USAGE] = !plan->is_system_wide,
        [HOOKS_OFF_CPU] = plan_records_off_cpu(plan),
        [HOOKS_SYSCALLS] = plan_has_kind(plan, EVENT_KIND_SYSCALLS),
        [HOOKS_HEAP] = plan_has_kind(plan, EVENT_KIND_HEAP_ALLOCATED),
    };

    for (HookSetId id = 0; id < N_HOOK_SETS; id++) {
        recording->holds_hooks[id] = is_needed[id];
        int r = is_needed[id] ? program_hold_hooks(&collector->program, id) : 0;
        if (r < 0)
            return r;
    }
    if (plan->is_system_wide && is_needed[HOOKS_OFF_CPU])
        return replace_off_cpu_scope(collector->program.globals, 0, recording->id);
    return 0;
}

int recording_open(CollectorState *collector, CollectedRecording *recording,
                   const CollectorSpec *spec, int cgroup_fd)
{
    const Plan *plan = &spec->plan;

    if (recording->id || plan->n_events == 0 || plan->n_events > LIMIT_EVENTS)
        return -EPROTO;

    /* A task can outlive its recording, so no id may be used again. When they run out, the
     * collector ends and is started afresh. */
    if (collector->last_recording_id == RECORDING_ID_MAX)
        _exit(EXIT_FAILURE);

    recording->id = ++collector->last_recording_id;
    recording->is_system_wide = plan->is_system_wide;
    recording->awaits_exec = spec->awaits_exec;
    recording->timer_plan = make_timer_plan(plan);
    recording->ring_bytes = collector_first_ring_bytes(plan);
    memcpy(recording->threads, spec->threads, sizeof recording->threads);
    map_put_pointer(&collector->recordings, recording->id, recording);
    collector->program.globals->n_background += plan->is_background;
    if (plan->counts)
        return publish_settings(collector, recording, spec, -1)
                   ?: hold_hooks(collector, recording, plan);

    _cleanup_close_ int ring =
        install_ring(collector, recording, SAMPLER_RING, recording->ring_bytes);
    int r = ring < 0 ? ring : publish_settings(collector, recording, spec, cgroup_fd);
    if (r == 0 && plan->branches == BRANCHES_EMULATED)
        r = install_emulator_rings(collector, recording);
    if (r == 0 && recording->is_system_wide)
        r = cgroups_watch(collector, recording, cgroup_fd);
    if (r == 0)
        r = hold_hooks(collector, recording, plan);
    return r ?: TAKE_FD(ring);
}

void recording_close(CollectorState *collector, CollectedRecording *recording)
{
    if (!recording->id)
        return;

    bpf_map_delete_elem(collector->program.recordings, &recording->id);
    map_remove(&collector->recordings, recording->id);
    collector->program.globals->n_background -= recording->timer_plan->is_background;
    cgroups_release(collector, recording);
    replace_off_cpu_scope(collector->program.globals, recording->id, 0);
    for (HookSetId id = 0; id < N_HOOK_SETS; id++)
        if (recording->holds_hooks[id])
            program_release_hooks(&collector->program, id);

    VECTOR_FOREACH(fd, &recording->emulator_rings)
        closep(fd);
    vector_free(&recording->sideband);
    map_free(&recording->seen_files);
    free(TAKE_PTR(recording->timer_plan));
}

int recording_join(CollectorState *collector, CollectedRecording *recording, int pidfd)
{
    int n_threads = 0;

    if (pidfd < 0 || recording->is_system_wide)
        return -EPROTO;

    for (int pass = 0; pass < JOIN_PASSES_MAX; pass++) {
        TaskRequest request = { recording->is_started ? TASKS_REJOIN : TASKS_JOIN,
                                .recording = recording->id };

        int r = program_visit_tasks(&collector->program, pidfd, &request, NULL);
        if (r < 0)
            return r;
        if (request.n_full > 0)
            return -EUSERS;
        if (request.n_changed == 0)
            break;
        n_threads += (int)request.n_changed;
    }

    /* The notices of the join name the threads' cgroups, where timers are then opened. */
    notices_take(collector);
    if (!recording->is_started && recording->failure < 0)
        return recording->failure;
    return n_threads;
}

int recording_admit(const CollectorState *collector, const CollectedRecording *recording, int pidfd)
{
    TaskRequest request = { TASKS_ADMIT, recording->id,
                            .awaits_exec = recording->awaits_exec && !recording->is_started };

    if (pidfd < 0)
        return -EPROTO;
    memcpy(request.chosen, recording->threads, sizeof request.chosen);

    int r = program_visit_tasks(&collector->program, pidfd, &request, NULL);
    return r < 0 ? r : (int)request.n_changed;
}

int recording_sweep(const CollectorState *collector, const CollectedRecording *recording,
                    uint64_t shortest_wait)
{
    TaskRequest request = { TASKS_SWEEP, recording->id, .shortest_wait = shortest_wait };

    int r = program_visit_tasks(&collector->program, -1, &request, NULL);
    return r < 0 ? r : (int)request.n_changed;
}

int recording_set_paused(const CollectorState *collector, const CollectedRecording *recording,
                         bool is_paused)
{
    TaskRequest request = { TASKS_SET_PAUSED, recording->id, .is_paused = is_paused };
    _cleanup_close_ int any_process = open_pidfd(getpid());

    if (any_process < 0)
        return negative_errno();

    int r = recording_sweep(collector, recording, 0);
    return r < 0 ? r : program_visit_tasks(&collector->program, any_process, &request, NULL);
}

int recordings_report_off_cpu(CollectorState *collector)
{
    TaskRequest request = { TASKS_SWEEP, .shortest_wait = LONG_WAIT_NSEC };
    uint64_t now = monotonic_nsec();

    if (now < collector->off_cpu_reported_at + LONG_WAIT_NSEC)
        return 0;
    collector->off_cpu_reported_at = now;
    return program_visit_tasks(&collector->program, -1, &request, NULL);
}

int recording_snapshot(const CollectorState *collector, const CollectedRecording *recording,
                       int pidfd, Buffer *out)
{
    TaskRequest request = { TASKS_SNAPSHOT, .recording = recording->id };

    if (pidfd < 0 || recording->is_started)
        return -EPROTO;

    for (uint32_t i = 0; i < SCOPES_MAX; i++)
        if (collector->program.globals->off_cpu_scopes[i] == recording->id)
            request.scope_place = i + 1;
    return program_visit_tasks(&collector->program, pidfd, &request, out);
}

/* Rings grow only within half of the account's budget, which leaves room for new recordings. Each
 * recording gets at most an equal share of that half. */
static uint64_t largest_allowed_ring(const CollectorState *collector,
                                     const CollectedRecording *recording)
{
    uint64_t half = recording->client.ring_budget / 2, of_others = 0, n = 0;

    MAP_FOREACH(entry, &collector->recordings) {
        const CollectedRecording *other = map_pointer(entry->value);

        if (other->client.account == recording->client.account) {
            of_others += other == recording ? 0 : other->ring_bytes;
            n++;
        }
    }
    return MIN(MIN(half / MAX(n, 1), half - MIN(half, of_others)), SAMPLER_RING_BYTES_MAX);
}

int recording_resize_ring(CollectorState *collector, CollectedRecording *recording, uint64_t wanted)
{
    uint64_t limit = MAX(largest_allowed_ring(collector, recording), SAMPLER_RING_BYTES);
    uint64_t bytes = SAMPLER_RING_BYTES_MIN;

    if (recording->timer_plan->counts)
        return -EPROTO;

    while (bytes < wanted && 2 * bytes <= limit)
        bytes *= 2;
    if (bytes == recording->ring_bytes)
        return -ENOSPC;

    /* The new size counts against the budget while the ring is being made. */
    uint64_t old_bytes = TAKE_VALUE(recording->ring_bytes, bytes);
    int fd = install_ring(collector, recording, SAMPLER_RING, bytes);
    if (fd < 0)
        recording->ring_bytes = old_bytes;
    return fd;
}

void recording_read_counters(const CollectorState *collector, const CollectedRecording *recording,
                             CollectorReply *reply)
{
    BpfRecording state = {};

    bpf_map_lookup_elem(collector->program.recordings, &recording->id, &state);
    reply->counters = state.counters;
    reply->follow_error = recording->failure;
    reply->gaps = recording->gaps;
    reply->lost_sideband = recording->lost_sideband;
    reply->throttles = recording->throttles;
}

void recording_measure(const CollectedRecording *recording, uint32_t coverage_event,
                       CollectorReply *reply)
{
    const Plan *plan = recording->timer_plan;

    for (uint32_t i = 0; i < plan->n_events; i++) {
        Reading sum = {};

        if (i != coverage_event && plan->events[i].is_software)
            continue;
        VECTOR_FOREACH(watched, &recording->cgroups)
            timers_read(watched->timers, i, &sum);
        if (i == coverage_event)
            reply->reading = sum;
        reply->starved_events += !plan->events[i].is_software && sum.running == 0;
    }
}
