/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes records from perf events and rings of the sampler's own. All counting goes this way, and so
 * does sampling without the collector: task by task, or for a system-wide scope on each CPU. */
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/sampler/attach.h"
#include "daemon/sampler/collector.h"
#include "daemon/sampler/counting.h"
#include "daemon/sampler/hotplug.h"
#include "daemon/sampler/merger.h"
#include "daemon/sampler/triggers.h"
#include "daemon/sampler/usage-totals.h"

#define SAMPLE_RECORD_MAX (65 * KIB)
/* The doorbells stay muted for this long after the last mapping. */
#define BUSY_NSEC (4 * NSEC_PER_MSEC)
#define BACKGROUND_TICK_NSEC (250 * NSEC_PER_MSEC)
/* The tick for a while after we have come too late to learn a process's user. */
#define ALERT_TICK_NSEC (20 * NSEC_PER_MSEC)
#define ALERT_NSEC (20 * NSEC_PER_SEC)

typedef struct PerfCollector {
    Collector base;
    Events events;
    Attachment attachment;
    Hotplug hotplug;
    Usage usage;
    RecordMerger order;

    uint64_t hotplug_changes;
    uint64_t last_mapping_time, next_end_check;
    bool is_muted;
    bool has_usage_totals;
    Map first_ids;             /* by tid and slot, where events may overlap */
    uint64_t duplicate_weight; /* of the coverage event */
    uint64_t counted_lost, last_lost_count;
} PerfCollector;

static int open_events(Collector *base, Error *error)
{
    PerfCollector *self = (PerfCollector *)base;
    const Job *job = base->job;

    int r = events_init(&self->events, job, error);
    if (r < 0)
        return r;

    hotplug_init(&self->hotplug, &self->events);
    r = job->plan.is_system_wide ? events_open_cpus(&self->events, base->target->cgroup_fd)
                                 : attach(job, base->target, &self->events, &self->attachment);
    if (r < 0)
        return target_explain(job, r, error);
    self->has_usage_totals = job->sampler.counts_usage && usage_totals_start(job, base->target);
    if (job->sampler.counts_usage && !self->has_usage_totals)
        close(FD_COLLECTOR);

    hotplug_begin(&self->hotplug);

    if (triggers_hand_over(&self->events, FD_EMULATOR) < 0)
        return error_set(error, -EIO, EMULATOR_HAS_ENDED);
    return 0;
}

static int enable(Collector *base, bool is_now)
{
    PerfCollector *self = (PerfCollector *)base;

    self->order.events = &self->events;
    usage_init(&self->usage, &base->job->plan, base->target->cpu_stat_fd);
    self->usage.is_paused = self->events.is_paused = base->job->sampler.delay_usec > 0;
    if (is_now)
        usage_update(&self->usage, events_time(&self->events));
    return events_enable(&self->events);
}

static void start(Collector *base)
{
    const PerfCollector *self = (PerfCollector *)base;
    Pipeline *pipeline = base->pipeline;
    _cleanup_(map_free) Map admitted = {};

    VECTOR_FOREACH(task, &self->attachment.tasks) {
        if (!map_get(&admitted, task->pid))
            task_access_admit(&pipeline->access, task->pid, monotonic_nsec());
        map_put(&admitted, task->pid, true);
        if (pipeline->off_cpu.sanitizer && target_has_thread(base->target, task->tid))
            off_cpu_assume(&pipeline->off_cpu, *task, monotonic_nsec());
    }
}

/* Returns whether we must look again soon. */
static bool set_doorbells(PerfCollector *self, uint64_t now)
{
    Channels *channels = &self->events.channels;

    /* A doorbell can ring just before the sideband has the record. */
    bool is_busy = now < self->last_mapping_time + BUSY_NSEC ||
                   (!self->is_muted && channels_doorbell_rang(channels));
    bool was_muted = TAKE_VALUE(self->is_muted, is_busy);

    if (is_busy != was_muted)
        channels_mute_doorbells(channels, is_busy);

    /* One more short sleep finds what came just before they could ring again. */
    return is_busy || was_muted;
}

static uint64_t prepare_sleep(Collector *base, PollFds *watches, uint64_t now)
{
    PerfCollector *self = (PerfCollector *)base;

    CHANNELS_FOREACH(channel, &self->events.channels) {
        if (channel->role != ROLE_TRIGGER)
            VECTOR_PUSH(watches, { .fd = channel->fd, .events = POLLIN });
    }

    if (!base->job->plan.is_background)
        return now + (set_doorbells(self, now) ? BUSY_TICK_NSEC : TICK_NSEC);
    if (now < base->pipeline->tracker.last_miss + ALERT_NSEC)
        return now + ALERT_TICK_NSEC;
    return now + BACKGROUND_TICK_NSEC;
}

/* A thread that starts while we attach can get two events on a CPU. The first one heard wins. */
static bool is_duplicate(PerfCollector *self, const RingSource *source)
{
    const Channels *channels = &self->events.channels;
    const PerfRecord *record = &source->record;
    uint32_t n_events = self->events.plan->n_events;

    if (!self->attachment.may_overlap)
        return false;

    if (record->type == PERF_RECORD_EXIT) {
        for (uint32_t i = 0; i < channels->all.n * n_events; i++)
            map_remove(&self->first_ids, map_key(record->tid, i));
        return false;
    }

    uint32_t tid = record->type == PERF_RECORD_FORK ? record->parent.tid : record->tid;
    uint32_t slot = (uint32_t)(source->channel - channels->all.items) * n_events + source->index;
    uint64_t first = map_get(&self->first_ids, map_key(tid, slot));
    if (!first)
        map_put(&self->first_ids, map_key(tid, slot), record->id);
    return first && first != record->id;
}

static Sample sample_of(const RingSource *source)
{
    return (Sample){ &source->record, source->index, VISIBLE_ALL, UID_UNKNOWN,
                     .is_transient = source->raw == source->channel->ring.unwrapped };
}

static void take_sample(PerfCollector *self, const RingSource *source)
{
    const Plan *plan = self->events.plan;
    Pipeline *pipeline = self->base.pipeline;
    Sample sample = sample_of(source);

    if (is_duplicate(self, source))
        self->duplicate_weight +=
            sample.event == pipeline->coverage_event ? sample.record->sample.period : 0;
    else if (!event_is_clock(&plan->events[sample.event]) ||
             (uint32_t)random() << 1 >= plan_surplus_threshold(plan))
        pipeline_add_sample(pipeline, &sample);
}

static void take_switch(PerfCollector *self, const RingSource *source)
{
    const PerfRecord *record = &source->record;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    Pipeline *pipeline = self->base.pipeline;
    Sample sample = sample_of(source);

    if (is_duplicate(self, source))
        return;
    if (!is_sample && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        off_cpu_return(&pipeline->off_cpu, record, pipeline_counts_from(pipeline),
                       pipeline_counts_until(pipeline));
        return;
    }

    Visibility visibility = pipeline_judge(pipeline, &sample);
    if (visibility != VISIBLE_ALL && visibility != VISIBLE_KERNEL)
        return;
    if (is_sample)
        off_cpu_hold(&pipeline->off_cpu, record, visibility);
    else
        off_cpu_leave(&pipeline->off_cpu, record);
}

static void take_sideband(PerfCollector *self, const RingSource *source)
{
    const PerfRecord *record = &source->record;

    if (record->type == PERF_RECORD_MMAP2)
        self->last_mapping_time = record->time;
    if (record->type == PERF_RECORD_EXIT)
        triggers_vary(&self->events, record->time);
    if (!is_duplicate(self, source))
        pipeline_add_sideband(self->base.pipeline, record);
}

static void take(PerfCollector *self, const RingSource *source)
{
    StreamProgress *progress = &self->base.pipeline->progress;
    const PerfRecord *record = &source->record;
    bool is_sideband = source->channel->role == ROLE_SIDEBAND;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;

    if (record->type == PERF_RECORD_LOST)
        *(is_sideband ? &progress->lost_sideband : &progress->lost_ring_full) += record->lost;
    else if (is_sideband)
        take_sideband(self, source);
    else if (perf_record_is_switch(record) ||
             (is_sample && self->events.plan->events[source->index].kind == EVENT_KIND_OFF_CPU))
        take_switch(self, source);
    else if (is_sample)
        take_sample(self, source);
    else if (record->type == PERF_RECORD_THROTTLE)
        progress->throttles++;
}

/* LOST is written only ahead of a later record, which may never come. */
static bool any_ring_was_full(Events *events, EventRole role)
{
    uint64_t record_max = role == ROLE_SIDEBAND ? SIDEBAND_RECORD_MAX : SAMPLE_RECORD_MAX;
    bool was_full = false;

    CHANNELS_FOREACH(channel, &events->channels) {
        if (channel->role == role)
            was_full |= ring_take_fullest(&channel->ring) + record_max > channel->ring.size;
    }
    return was_full;
}

static bool is_behind(const Events *events)
{
    CHANNELS_FOREACH(channel, &events->channels) {
        const Ring *ring = &channel->ring;

        if (channel->role == ROLE_PLANNED && ring->head - ring->tail > ring->size / 4 * 3)
            return true;
    }
    return false;
}

/* A CPU that comes online runs tasks before it has events. */
static bool have_cpus_changed(PerfCollector *self)
{
    if (!self->base.job->plan.is_system_wide)
        return false;

    hotplug_notice(&self->hotplug);
    hotplug_repair(&self->hotplug, monotonic_nsec());
    return TAKE_VALUE(self->hotplug_changes, self->hotplug.changes) != self->hotplug.changes;
}

static int read_round(Collector *base, bool is_last)
{
    PerfCollector *self = (PerfCollector *)base;
    Pipeline *pipeline = base->pipeline;
    uint64_t mapping_time_before = self->last_mapping_time;

    if (is_last)
        events_disable(&self->events);
    merger_begin_round(&self->order);
    pipeline_begin_round(pipeline, is_behind(&self->events));

    bool has_cpu_gap = have_cpus_changed(self);
    if (any_ring_was_full(&self->events, ROLE_SIDEBAND) || has_cpu_gap)
        pipeline_note_gap(pipeline, false);

    for (const RingSource *source; (source = merger_next(&self->order));)
        take(self, source);
    pipeline_end_round(pipeline, self->order.limit);
    merger_end_round(&self->order);

    bool has_new_mappings = TAKE_VALUE(pipeline->access.has_new_mappings, false) ||
                            self->last_mapping_time != mapping_time_before;
    pipeline->access.to_check.n = 0;
    return pipeline_send(pipeline, has_new_mappings && !base->job->plan.is_background);
}

static void account_for_time(const PerfCollector *self, StreamProgress *progress)
{
    const Pipeline *pipeline = self->base.pipeline;
    const Plan *plan = self->events.plan;
    Reading reading = events_sum(&self->events, ROLE_PLANNED, EVENT_BIT(pipeline->coverage_event));
    uint64_t busy = self->usage.total.busy_nsec;

    /* On a whole CPU, an event runs while that is idle too. */
    uint64_t counted =
        plan->is_system_wide ? share_of(busy, reading.running, reading.enabled) : reading.running;

    progress->cpu_nsec = busy - share_of(busy, self->duplicate_weight, reading.value);
    progress->idle_nsec = self->usage.total.idle_nsec;
    if (event_is_clock(&plan->events[pipeline->coverage_event]))
        progress->sampled_nsec = pipeline->weight;
    else if (reading.value == 0)
        progress->sampled_nsec = counted;
    else
        progress->sampled_nsec =
            share_of(counted, pipeline->weight + pipeline->idle_weight, reading.value);
}

static uint32_t count_starved_events(const Events *events, const Usage *usage)
{
    uint32_t n = 0;

    for (size_t i = 0; i < events->plan->n_events; i++)
        n += usage->total.busy_nsec > STARVED_NSEC && !events->plan->events[i].is_software &&
             events_sum(events, ROLE_PLANNED, EVENT_BIT(i)).running == 0;
    return n;
}

static void account_for_loss(PerfCollector *self, StreamProgress *progress)
{
    Events *events = &self->events;
    uint64_t lost = events_sum(events, ROLE_PLANNED, UINT64_MAX).lost;

    /* Some kernels also count a late timer's periods as lost, though the next sample bears their
     * weight. So the count is believed only for a time in which a ring was full. */
    if (any_ring_was_full(events, ROLE_PLANNED))
        self->counted_lost += lost - self->last_lost_count;
    self->last_lost_count = lost;

    progress->lost_ring_full = MAX(progress->lost_ring_full, self->counted_lost);
    progress->lost_sideband =
        MAX(progress->lost_sideband, events_sum(events, ROLE_SIDEBAND, 0).lost);
}

static int report_counts(PerfCollector *self, Ending ending)
{
    Pipeline *pipeline = self->base.pipeline;

    if (ending != ENDING_NOT_YET && self->has_usage_totals)
        usage_totals_read(&pipeline->sanitizer.out);

    int r = pipeline_send(pipeline, true);
    if (r < 0)
        return r;

    return counting_report(&self->events, &self->usage, pipeline->begin,
                           ending == ENDING_NOT_YET ? NULL : self->base.problems,
                           ending == ENDING_DONE);
}

static int report(Collector *base, Ending ending)
{
    PerfCollector *self = (PerfCollector *)base;
    Pipeline *pipeline = base->pipeline;
    StreamProgress progress = pipeline->progress;

    if (base->job->plan.counts)
        return report_counts(self, ending);

    events_read(&self->events);
    if (pipeline->time >= pipeline->begin)
        usage_update(&self->usage, events_time(&self->events));

    progress.is_final = ending == ENDING_DONE;
    progress.starved_events = count_starved_events(&self->events, &self->usage);
    account_for_loss(self, &progress);
    account_for_time(self, &progress);
    return pipeline_report(pipeline, &progress,
                           progress.is_final ? triggers_count_abandoned(&self->events) : 0);
}

static int set_paused(Collector *base, bool is_paused)
{
    PerfCollector *self = (PerfCollector *)base;

    events_read(&self->events);
    usage_update(&self->usage, events_time(&self->events));
    self->usage.is_paused = self->events.is_paused = is_paused;
    self->has_usage_totals = self->has_usage_totals && usage_totals_set_paused(is_paused);
    return 0;
}

static bool has_ended(Collector *base, bool has_target_exited)
{
    PerfCollector *self = (PerfCollector *)base;
    uint64_t now = monotonic_nsec();

    if (base->job->plan.is_system_wide)
        return self->usage.has_ended;
    if (now < self->next_end_check && !has_target_exited)
        return false;

    self->next_end_check = now + TICK_NSEC;
    return events_hung_up(&self->events);
}

static void adopt(Collector *base, const SamplerCommand *command)
{
    hotplug_take_answer(&((PerfCollector *)base)->hotplug, command, monotonic_nsec());
}

const CollectorType perf_collector = {
    .size = sizeof(PerfCollector),
    .open = open_events,
    .enable = enable,
    .start = start,
    .prepare_sleep = prepare_sleep,
    .read = read_round,
    .report = report,
    .set_paused = set_paused,
    .has_ended = has_ended,
    .adopt = adopt,
};
