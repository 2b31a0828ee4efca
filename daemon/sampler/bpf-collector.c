/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes records from profd-collector: samples and the forks, execs and exits of tasks through one
 * BPF ring, and mappings through a socket.
 *
 * A round reads the clock, then asks for the sideband, and takes the records of both up to that
 * time. Whatever such a record depends on was written before it, so it is in the same round or an
 * earlier one. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/sampler/bpf-records.h"
#include "daemon/sampler/collector-client.h"
#include "daemon/sampler/collector.h"
#include "daemon/sampler/ring-size.h"
#include "daemon/sampler/runtime-relay.h"
#include "daemon/sampler/usage.h"
#include "daemon/shared/bpf-ring.h"
#include "daemon/shared/machine.h"

#include "daemon/sampler/traced-records.h"

/* With no record for this long the sampler sleeps, and the next record wakes it. */
#define IDLE_NSEC (3 * (uint64_t)COLLECTOR_QUIET_NSEC)
#define SHRINK_TICK_NSEC (2 * NSEC_PER_SEC)
#define BACKGROUND_TICK_NSEC NSEC_PER_SEC
/* An old ring stays mapped for this long, in case the BPF program is still writing to it. */
#define RETIRE_NSEC NSEC_PER_SEC
#define RESIZE_RETRY_NSEC NSEC_PER_SEC
/* The sampler polls for the end of an exec for this long, and then goes back to its usual tick. */
#define EXEC_NSEC (20 * NSEC_PER_MSEC)
#define REPORT_OFF_CPU_NSEC (250 * NSEC_PER_MSEC)
#define WAITS_FOR_WRITER 1000

typedef struct EmulatorRingFile {
    int fd;
    uint64_t bytes;
} EmulatorRingFile;

typedef struct BpfCollector {
    Collector base;
    Members members; /* until shortly after the start */
    RuntimeRelay relay;
    Usage usage;

    int wake_fd, epoll_fd;
    int ring_fd;
    BpfRing ring, old_ring;
    RingSizer sizer;
    uint64_t resized_at, next_resize;

    VECTOR(EmulatorRingFile) emulator_rings;
    SidebandQueue sideband;
    CollectorReply state;    /* as of the last round */
    CollectorCounters first; /* as of the beginning */
    uint64_t last_record_time, reported_at, next_sweep;
    bool is_urgent, has_seen_exit, has_missed_events, has_reported_limit;
} BpfCollector;

/* A ring that holds records is always readable, so only a new wake-up may count. */
static int use_ring(BpfCollector *self, const CollectorCall *call)
{
    struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
    _cleanup_close_ int fd = call->ring_fd;
    BpfRing ring;

    int r = bpf_ring_map(&ring, fd, call->reply.ring_bytes);
    if (r < 0)
        return r;
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &watch) < 0)
        return negative_errno();

    closep(&self->ring_fd);
    self->ring_fd = TAKE_FD(fd);
    self->old_ring = TAKE_VALUE(self->ring, ring);
    self->resized_at = monotonic_nsec();
    return 0;
}

static int open_recording(BpfCollector *self)
{
    self->ring_fd = -1;
    self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->wake_fd < 0 || self->epoll_fd < 0)
        return negative_errno();

    CollectorCall call = { .fd = self->wake_fd };
    return collector_open(self->base.job, self->base.target, &call) ?: use_ring(self, &call);
}

static int hand_over_emulator_rings(BpfCollector *self)
{
    const Plan *plan = &self->base.job->plan;
    _cleanup_close_ int socket = FD_EMULATOR;
    _cleanup_vector_ IdVector present = {};
    EmulatorRing ring = { .layout.period = plan_first_event_can_trigger(plan)
                                               ? plan_period_nsec(plan)
                                               : plan_trigger_period(plan) };

    if (plan->branches == BRANCHES_EMULATED)
        machine_cpus("present", &present);
    VECTOR_FOREACH(cpu, &present) {
        CollectorCall call = { .type = COLLECT_EMULATOR_RING, .value = *cpu };
        if (collector_call(&call) < 0)
            continue;

        VECTOR_PUSH(&self->emulator_rings, { call.ring_fd, call.reply.ring_bytes });
        ring.cpu = *cpu;
        ring.bpf_bytes = call.reply.ring_bytes;
        int r = message_send_blocking(socket, &ring, sizeof ring, call.ring_fd);
        if (r < 0)
            return r;
    }
    return 0;
}

static int open_collector(Collector *base, Error *error)
{
    BpfCollector *self = (BpfCollector *)base;
    const Job *job = base->job;

    int r = open_recording(self);
    if (r < 0)
        return target_explain(job, r, error);
    if (hand_over_emulator_rings(self) < 0)
        return error_set(error, -EIO, EMULATOR_HAS_ENDED);

    r = membership_attach(job, base->target, &self->members);
    return r < 0 ? target_explain(job, r, error) : 0;
}

static bool records_off_cpu(const BpfCollector *self)
{
    return plan_records_off_cpu(&self->base.job->plan);
}

/* Reading a timer interrupts its CPU, so that is done only if something depends on it. */
static int measure(const BpfCollector *self, uint32_t coverage_event, CollectorReply *ret)
{
    const Plan *plan = &self->base.job->plan;
    CollectorCall call = { .type = COLLECT_MEASURE, .value = coverage_event };
    bool is_needed = plan_needs_counters(plan, UINT64_MAX) ||
                     (plan->is_system_wide && usage_goes_by_events(&self->usage));

    int r = is_needed ? collector_call(&call) : 0;
    *ret = call.reply;
    return r;
}

static int enable(Collector *base, bool is_now)
{
    BpfCollector *self = (BpfCollector *)base;
    const Job *job = base->job;
    CollectorCall call = { .type = COLLECT_START };
    CollectorReply measured;

    /* What the members have used while the others joined does not count. */
    int r = 0;
    if (!job->plan.is_system_wide && !job->sampler.launch)
        r = collector_call(&(CollectorCall){ .type = COLLECT_SWEEP, .value = NEVER });
    if (r == 0)
        r = collector_call(&call);
    self->state = call.reply;
    self->first = call.reply.counters;
    if (r < 0 || !job->plan.is_system_wide)
        return r;

    usage_init(&self->usage, &job->plan, base->target->cpu_stat_fd);
    self->usage.is_paused = job->sampler.delay_usec > 0;
    r = measure(self, 0, &measured);
    if (r == 0 && is_now)
        usage_update(&self->usage, measured.reading.enabled);
    return r;
}

static void start(Collector *base)
{
    BpfCollector *self = (BpfCollector *)base;

    VECTOR_FOREACH(pid, &self->members.pids)
        task_access_admit(&base->pipeline->access, *pid, monotonic_nsec());
    VECTOR_FOREACH(thread, &self->members.sleeping_threads)
        bpf_record_take_sleeping_thread(thread, base->pipeline);
    runtime_relay_start(&self->relay, &self->members);

    self->last_record_time = monotonic_nsec();
    self->is_urgent = true;
}

static uint64_t prepare_sleep(Collector *base, PollFds *watches, uint64_t now)
{
    const BpfCollector *self = (BpfCollector *)base;
    const Plan *plan = &base->job->plan;

    VECTOR_PUSH(watches, { .fd = self->wake_fd, .events = POLLIN });
    VECTOR_PUSH(watches, { .fd = self->epoll_fd, .events = POLLIN });
    VECTOR_PUSH(watches, { .fd = FD_COLLECTOR });
    VECTOR_PUSH(watches, { .fd = self->relay.fd, .events = POLLIN });

    /* No record wakes us while the ring is past its mark already. */
    if (bpf_ring_unread_bytes(&self->ring) >= self->ring.size / COLLECTOR_WAKE_PARTS)
        return now;
    if (self->is_urgent)
        return now + BUSY_TICK_NSEC;
    if (plan->is_background)
        return now + BACKGROUND_TICK_NSEC;
    if (plan->is_system_wide || records_off_cpu(self) || now < self->last_record_time + IDLE_NSEC ||
        self->reported_at < self->last_record_time)
        return now + TICK_NSEC;
    if (self->ring.size > collector_least_ring_bytes(plan) || self->old_ring.size > 0)
        return now + SHRINK_TICK_NSEC;
    return NEVER;
}

/* Returns the time up to which the ring is read. That is LIMIT, unless a record is unfinished. */
static uint64_t read_ring(BpfCollector *self, BpfRing *ring, uint64_t limit, uint64_t *bytes)
{
    Pipeline *pipeline = self->base.pipeline;
    const CollectorRecord *record;
    uint64_t reached = pipeline->time;
    size_t size;

    while ((record = bpf_ring_peek(ring, &size))) {
        if (record->time > limit)
            return limit;

        reached = MAX(reached, record->time);
        sideband_queue_release(&self->sideband, record->time, pipeline);
        self->has_seen_exit |= bpf_record_take(record, size, pipeline) == RECORD_EXIT;
        self->last_record_time = limit;
        *bytes += size;
        bpf_ring_advance(ring);
    }
    return bpf_ring_unread_bytes(ring) > 0 ? reached : limit;
}

static void note_upcoming_uids(BpfRing ring, ProcessTracker *tracker)
{
    size_t size;

    map_clear(&tracker->upcoming_uids);
    for (const CollectorSample *sample; (sample = bpf_ring_peek(&ring, &size));
         bpf_ring_advance(&ring))
        if (sample->record.type == RECORD_SAMPLE)
            map_put(&tracker->upcoming_uids, sample->record.pid, (uint64_t)sample->uid + 1);
}

/* Returns how many bytes have not fitted in the ring since the last round. */
static uint64_t take_state(BpfCollector *self, const CollectorReply *reply)
{
    CollectorReply before = TAKE_VALUE(self->state, *reply);
    bool has_missed_events = reply->counters.lost_events != before.counters.lost_events;

    if (has_missed_events || reply->gaps != before.gaps)
        pipeline_note_gap(self->base.pipeline, has_missed_events);
    self->has_missed_events |= has_missed_events;
    return reply->counters.missed_bytes - before.counters.missed_bytes;
}

/* A recording that has lost a member ends. If a limit is the cause, profd ends it and names
 * that. */
static int check_following(BpfCollector *self)
{
    int error = self->state.follow_error;

    if (!collector_error_is_limit(error))
        return error;
    if (!TAKE_VALUE(self->has_reported_limit, true))
        message_send_blocking(FD_CONTROL, &(SamplerMessage){ .type = SAMPLER_LOST_MEMBER },
                              sizeof(SamplerMessage), -1);
    return 0;
}

static int resize_ring(BpfCollector *self, uint64_t bytes, uint64_t now)
{
    uint64_t wanted = MAX(ring_sizer_update(&self->sizer, self->ring.size, bytes, now),
                          collector_least_ring_bytes(&self->base.job->plan));
    CollectorCall call = { .type = COLLECT_RESIZE, .value = wanted };

    /* A ring that must grow again cannot wait that long for the old one to be unmapped. */
    bool is_growing = wanted > self->ring.size && now >= self->resized_at + BUSY_TICK_NSEC;
    if ((is_growing || now >= self->resized_at + RETIRE_NSEC) &&
        bpf_ring_unread_bytes(&self->old_ring) == 0)
        bpf_ring_unmap(&self->old_ring);
    if (wanted == self->ring.size || self->old_ring.size > 0 || now < self->next_resize)
        return 0;

    int r = collector_call(&call);
    if (r < 0) {
        self->next_resize = now + RESIZE_RETRY_NSEC;
        return r == -EPIPE ? r : 0;
    }

    SamplerMessage message = { .type = SAMPLER_RESIZED, .ring_bytes = call.reply.ring_bytes };
    message_send(FD_CONTROL, &message, sizeof message, -1);
    return use_ring(self, &call);
}

static void check_hidden_processes(Pipeline *pipeline)
{
    TaskAccess *access = &pipeline->access;

    VECTOR_FOREACH(pid, &access->to_check)
        if (membership_recheck(*pid))
            task_access_admit(access, *pid, monotonic_nsec());
    access->to_check.n = 0;
}

static uint64_t cpu_time_of_members(const BpfCollector *self)
{
    uint64_t nsec = self->state.counters.cpu_nsec;

    return nsec - MIN(nsec, self->first.cpu_nsec);
}

/* Reads one round. Returns 1 if it has read all records up to LIMIT, and 0 if one is unfinished. */
static int read_until(BpfCollector *self, uint64_t limit)
{
    CollectorCall call = { .type = COLLECT_READ, .payload = &self->sideband.bytes };
    Pipeline *pipeline = self->base.pipeline;
    const Plan *plan = &self->base.job->plan;

    int r = collector_call(&call);
    if (r < 0)
        return r;

    uint64_t bytes = take_state(self, &call.reply);
    sideband_queue_sort(&self->sideband);
    if (plan->is_system_wide)
        note_upcoming_uids(self->ring, &pipeline->tracker);
    pipeline_begin_round(pipeline, bpf_ring_unread_bytes(&self->ring) > self->ring.size / 4 * 3);

    uint64_t reached = read_ring(self, &self->old_ring, limit, &bytes);
    reached = read_ring(self, &self->ring, reached, &bytes);
    sideband_queue_release(&self->sideband, reached, pipeline);
    sideband_queue_compact(&self->sideband);
    pipeline_end_round(pipeline, reached);
    if (plan->branches == BRANCHES_EMULATED &&
        event_is_clock(&plan->events[pipeline->coverage_event]))
        calibration_update(&pipeline->calibration, cpu_time_of_members(self));
    bpf_ring_release(&self->old_ring);
    bpf_ring_release(&self->ring);
    return resize_ring(self, bytes, limit) ?: reached == limit;
}

/* Brings CPU time and off-CPU time up to date, which takes a look at every task on the machine. */
static int sweep_at_the_end(BpfCollector *self)
{
    /* This read tells whether any member is left. */
    int r = read_until(self, monotonic_nsec());
    if (r < 0)
        return r;

    bool has_members =
        self->base.job->plan.is_system_wide
            ? records_off_cpu(self)
            : self->has_missed_events || task_access_has_live_process(&self->base.pipeline->access);

    return has_members ? collector_call(&(CollectorCall){ .type = COLLECT_SWEEP }) : 0;
}

static int ask_for_long_waits(BpfCollector *self, uint64_t now)
{
    if (!records_off_cpu(self) || now < self->next_sweep)
        return 0;

    self->next_sweep = now + REPORT_OFF_CPU_NSEC;
    return collector_call(&(CollectorCall){ .type = COLLECT_REPORT_OFF_CPU });
}

static int read_round(Collector *base, bool is_last)
{
    BpfCollector *self = (BpfCollector *)base;
    Pipeline *pipeline = base->pipeline;
    struct epoll_event ignored;
    eventfd_t count;

    eventfd_read(self->wake_fd, &count);
    epoll_wait(self->epoll_fd, &ignored, 1, 0);
    runtime_relay_run(&self->relay, pipeline);

    int r = is_last ? sweep_at_the_end(self) : ask_for_long_waits(self, monotonic_nsec());
    if (r < 0)
        return r;

    uint64_t limit = monotonic_nsec();
    r = read_until(self, limit);
    for (int i = 0; is_last && r == 0 && i < WAITS_FOR_WRITER; i++) {
        poll(NULL, 0, 1);
        r = read_until(self, limit);
    }
    if (r >= 0 && !is_last)
        r = check_following(self);
    if (r < 0)
        return r;

    bool was_checking = pipeline->access.to_check.n > 0;
    check_hidden_processes(pipeline);

    /* An urgent mapping may be held until its exec ends, or may have come after the limit. */
    bool is_urgent = self->is_urgent || was_checking || self->state.has_urgent_sideband;
    self->is_urgent =
        is_urgent && (self->sideband.bytes.n > 0 || (pipeline->access.n_executing > 0 &&
                                                     limit < pipeline->access.held_at + EXEC_NSEC));
    return pipeline_send(pipeline, is_urgent);
}

/* A counter that is shared counts other tasks too, so only its share of the time can be used. */
static uint64_t time_sampled(const Pipeline *pipeline, const StreamProgress *progress,
                             const Reading *reading)
{
    const PlannedEvent *event = &pipeline->job->plan.events[pipeline->coverage_event];
    uint64_t kept = pipeline->n_coverage_samples;
    uint64_t lost = progress->lost_ring_full + progress->lost_rate_limit;

    if (event_is_clock(event))
        return pipeline->weight;

    uint64_t counted = event->is_software
                           ? progress->cpu_nsec
                           : share_of(progress->cpu_nsec, reading->running, reading->enabled);
    return lost == 0 ? counted : share_of(counted, kept, kept + lost);
}

/* Counts the triggers that a stuck emulator has left in its rings. The emulator writes each ring's
 * read position, so that is not trusted. */
static uint64_t count_abandoned_triggers(const BpfCollector *self, uint64_t now)
{
    uint64_t n = 0;

    VECTOR_FOREACH(file, &self->emulator_rings) {
        _cleanup_(bpf_ring_unmap) BpfRing ring = {};
        size_t size;

        if (bpf_ring_map(&ring, file->fd, file->bytes) < 0 || ring.position % 8 != 0)
            continue;
        for (const CollectorRecord *record; (record = bpf_ring_peek(&ring, &size));
             bpf_ring_advance(&ring))
            n += record->time + TICK_NSEC < now;
    }
    return n;
}

static int report(Collector *base, Ending ending)
{
    BpfCollector *self = (BpfCollector *)base;
    Pipeline *pipeline = base->pipeline;
    const CollectorCounters *counters = &self->state.counters;
    StreamProgress progress = pipeline->progress;
    CollectorReply measured;

    int r = measure(self, pipeline->coverage_event, &measured);
    if (r < 0)
        return r;

    if (!base->job->plan.is_system_wide) {
        progress.cpu_nsec = cpu_time_of_members(self);
        traced_totals_take(counters, pipeline->lost_allocations, &pipeline->sanitizer.out);
    } else if (pipeline->time >= pipeline->begin) {
        usage_update(&self->usage, measured.reading.enabled);
        progress.cpu_nsec = self->usage.total.busy_nsec;
        progress.idle_nsec = self->usage.total.idle_nsec;
    }
    progress.lost_ring_full = counters->lost_samples - self->first.lost_samples;
    progress.lost_sideband = counters->lost_events + self->state.lost_sideband;
    progress.shortened_stacks += counters->shortened_stacks - self->first.shortened_stacks;
    progress.throttles = self->state.throttles;
    progress.starved_events = progress.cpu_nsec > STARVED_NSEC ? measured.starved_events : 0;
    progress.sampled_nsec = time_sampled(pipeline, &progress, &measured.reading);
    progress.is_final = ending == ENDING_DONE;

    self->reported_at = pipeline->time;
    if (!progress.is_final)
        return pipeline_report(pipeline, &progress, 0);
    return pipeline_report(pipeline, &progress,
                           counters->lost_triggers +
                               count_abandoned_triggers(self, pipeline->time));
}

static int set_paused(Collector *base, bool is_paused)
{
    BpfCollector *self = (BpfCollector *)base;
    CollectorReply measured;

    int r = collector_call(&(CollectorCall){ .type = COLLECT_SET_PAUSED, .value = is_paused });
    if (r < 0 || !base->job->plan.is_system_wide)
        return r;

    r = measure(self, base->pipeline->coverage_event, &measured);
    if (r < 0)
        return r;

    usage_update(&self->usage, measured.reading.enabled);
    self->usage.is_paused = is_paused;
    return 0;
}

/* A sweep looks at every task on the machine, so it only confirms what the records suggest. */
static bool has_ended(Collector *base, bool has_target_exited)
{
    BpfCollector *self = (BpfCollector *)base;
    const TaskAccess *access = &base->pipeline->access;
    CollectorCall call = { .type = COLLECT_SWEEP, .value = NEVER };

    if (base->job->plan.is_system_wide)
        return self->usage.has_ended;

    bool has_changed = TAKE_VALUE(self->has_seen_exit, false) || self->has_missed_events;
    if (!has_target_exited && !has_changed)
        return false;
    if (!base->target->threads[0] && task_access_has_live_process(access))
        return false;
    return collector_call(&call) == 0 && call.reply.n_threads == 0;
}

static void finish(Collector *base)
{
    runtime_relay_finish(&((BpfCollector *)base)->relay);
}

const CollectorType bpf_collector = {
    .size = sizeof(BpfCollector),
    .open = open_collector,
    .enable = enable,
    .start = start,
    .prepare_sleep = prepare_sleep,
    .read = read_round,
    .report = report,
    .set_paused = set_paused,
    .has_ended = has_ended,
    .finish = finish,
};
