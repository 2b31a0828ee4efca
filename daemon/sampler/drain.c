#include "daemon/sampler/drain.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/bounds.h"
#include "daemon/sampler/describe.h"
#include "daemon/sampler/triggers.h"
#include "daemon/shared/cgroup.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/pace.h"

/* More than an MMAP2 with the longest path, and the LOST record ahead of it. */
#define SIDEBAND_RECORD_MAX (8 * KIB)
#define SAMPLE_RECORD_MAX (65 * KIB)
#define FLUSH_BYTES (512 * KIB)

void drain_init(Drain *drain, const Job *whole, Events *events, const Attachment *attachment)
{
    const SamplerJob *job = &whole->sampler;
    long max_stack = machine_sysctl("kernel/perf_event_max_stack");

    *drain = (Drain){
        .cleaner.architecture = ARCHITECTURE_NATIVE,
        .cleaner.wants_stacks = job->call_graph != CALL_GRAPH_NONE,
        .cleaner.chain_limit = max_stack > 0 ? (size_t)max_stack : PERF_MAX_STACK_DEPTH,
        .cleaner.names_kernel_branches = whole->uid == 0,
        .events = events,
        .attachment = attachment,
        .event_is_clock = job->event.is_clock,
        .slows_down = job->rate_is_default,
        .order.events = events,
        .voucher.awaits_exec = job->launch,
        .windows = must_calloc(events->channels.n, sizeof(RateWindow)),
    };

    VECTOR_FOREACH(task, &attachment->tasks)
        voucher_judge(&drain->voucher, *task, 0);
    describe_wanted_tasks(&drain->voucher, &drain->cleaner);
}

static int flush(Drain *drain)
{
    Buffer *out = &drain->cleaner.out;

    return write_all(FD_STREAM, out->items, TAKE_VALUE(out->n, 0));
}

static uint32_t channel_index(const Drain *drain, const Source *source)
{
    return (uint32_t)(source->channel - drain->events->channels.items);
}

/* A thread that starts while we attach can get two events on a CPU. The first one heard wins. */
static bool is_duplicate(Drain *drain, const Source *source)
{
    const PerfRecord *record = &source->record;

    if (!drain->attachment->may_overlap)
        return false;

    if (record->type == PERF_RECORD_EXIT) {
        for (uint32_t i = 0; i < drain->events->channels.n; i++)
            map_remove(&drain->first_ids, map_key(record->tid, i));
        return false;
    }

    uint32_t tid = record->type == PERF_RECORD_FORK ? record->parent.tid : record->tid;
    uint64_t key = map_key(tid, channel_index(drain, source));
    uint64_t first = map_get(&drain->first_ids, key);
    if (!first)
        map_put(&drain->first_ids, key, record->id);
    return first && first != record->id;
}

/* A fixed period can ask for any rate. Timers get some slack, for their jitter. */
static bool is_over_rate(Drain *drain, const Source *source)
{
    RateWindow *window = &drain->windows[channel_index(drain, source)];
    uint64_t second = source->record.time / NSEC_PER_SEC;

    if (window->second != second)
        *window = (RateWindow){ .second = second };
    return ++window->samples > LIMIT_FREQUENCY + LIMIT_FREQUENCY / 100;
}

static void take_branches(Drain *drain, const PerfRecord *record)
{
    if (++drain->skipped_traces < (drain->slows_down ? pace_stride(drain->traces) : 1))
        return;

    cleaner_add_trace(&drain->cleaner, record,
                      TAKE_VALUE(drain->skipped_traces, 0) * record->sample.period);
    drain->traces++;
}

static void take_sample(Drain *drain, const Source *source)
{
    const PerfRecord *record = &source->record;

    if (is_duplicate(drain, source)) {
        drain->duplicate_weight += record->sample.period;
        return;
    }
    if (is_over_rate(drain, source)) {
        drain->progress.lost_rate_limit++;
        return;
    }

    /* Per-task events need no voucher: the kernel has already taken them off a setuid program. */
    Visibility visibility =
        voucher_judge(&drain->voucher, (TaskId){ record->pid, record->tid }, record->time);
    if (visibility == VISIBLE_NOTHING && !drain->events->has_cgroup) {
        describe_wanted_tasks(&drain->voucher, &drain->cleaner);
        visibility = VISIBLE_ALL;
    }
    cleaner_add_sample(&drain->cleaner, record, visibility);
    if (visibility == VISIBLE_ALL && record->sample.has_branches)
        take_branches(drain, record);
    drain->weight += record->sample.period;
}

static void take_sideband(Drain *drain, const Source *source)
{
    const PerfRecord *record = &source->record;

    if (record->type == PERF_RECORD_MMAP2)
        drain->last_mapping_time = record->time;
    if (record->type == PERF_RECORD_EXIT)
        triggers_vary(drain->events, record->time);

    if (record->id == source->channel->witness_id) {
        if (voucher_witness(&drain->voucher, record))
            cleaner_add_sideband(&drain->cleaner, record);
    } else if (!is_duplicate(drain, source)) {
        voucher_observe(&drain->voucher, record);
        cleaner_add_sideband(&drain->cleaner, record);
    }
}

static void take(Drain *drain, const Source *source)
{
    CleanProgress *progress = &drain->progress;

    if (source->record.type == PERF_RECORD_LOST)
        *(source->channel->is_sideband ? &progress->lost_sideband : &progress->lost_ring_full) +=
            source->record.lost;
    else if (source->channel->is_sideband)
        take_sideband(drain, source);
    else if (source->record.type == PERF_RECORD_SAMPLE)
        take_sample(drain, source);
    else if (source->record.type == PERF_RECORD_THROTTLE)
        progress->throttles++;
}

/* LOST is written only ahead of a later record, which may never come. */
static bool any_ring_was_full(Events *events, bool of_sideband)
{
    uint64_t record_max = of_sideband ? SIDEBAND_RECORD_MAX : SAMPLE_RECORD_MAX;
    bool was_full = false;

    VECTOR_FOREACH(channel, &events->channels)
        if (channel->is_sideband == of_sideband)
            was_full |= ring_take_fullest(&channel->ring) + record_max > channel->ring.size;
    return was_full;
}

int drain_round(Drain *drain)
{
    int r = 0;

    order_begin_round(&drain->order);

    /* A cgroup's event is absent from a CPU that was offline at first, and dead on one that has
     * been since. */
    if (drain->events->has_cgroup && events_cpus_changed(drain->events))
        drain->voucher.witness_has_gaps = true;

    bool is_blind = any_ring_was_full(drain->events, true);
    if (is_blind)
        voucher_revoke(&drain->voucher, UINT64_MAX);

    for (const Source *source; (source = order_next(&drain->order));) {
        take(drain, source);
        if (r == 0 && drain->cleaner.out.n >= FLUSH_BYTES)
            r = flush(drain);
    }

    /* Only now is there room in the rings again. */
    if (is_blind)
        voucher_revoke(&drain->voucher, monotonic_nsec());

    describe_wanted_tasks(&drain->voucher, &drain->cleaner);
    return r ?: flush(drain);
}

static uint64_t share_of(uint64_t whole, uint64_t part, uint64_t total)
{
    return total == 0 ? 0 : (uint64_t)((double)whole * (double)MIN(part, total) / (double)total);
}

int drain_report_progress(Drain *drain, bool is_final)
{
    EventCounts counts = events_count(drain->events);
    CleanRecord record = { .type = CLEAN_PROGRESS, .time = drain->order.limit };
    CleanProgress *progress = &record.progress;

    /* Some kernels also count a late timer's periods as lost, though the next sample bears their
     * weight. So the count is believed only for a time in which a ring was full. */
    if (any_ring_was_full(drain->events, false))
        drain->counted_lost += counts.lost_samples - drain->last_lost_count;
    drain->last_lost_count = counts.lost_samples;

    *progress = drain->progress;
    progress->is_final = is_final;
    progress->lost_ring_full = MAX(progress->lost_ring_full, drain->counted_lost);
    progress->lost_sideband = MAX(progress->lost_sideband, counts.lost_sideband);
    progress->sampled_nsec = drain->event_is_clock
                                 ? drain->weight
                                 : share_of(counts.sampled_nsec, drain->weight, counts.value);

    if (!drain->events->has_cgroup ||
        cgroup_read_cpu_nsec(drain->attachment->cpu_stat_fd, &progress->cpu_nsec) < 0)
        progress->cpu_nsec =
            counts.task_nsec - share_of(counts.task_nsec, drain->duplicate_weight, counts.value);

    CleanRecord loss = { .type = CLEAN_TRACE, .time = record.time };
    loss.trace.kind = TRACE_LOST;
    loss.trace.weight = is_final ? triggers_count_abandoned(drain->events) : 0;
    if (loss.trace.weight > 0)
        clean_record_append(&drain->cleaner.out, &loss);

    voucher_sweep(&drain->voucher, MAX(record.time, NSEC_PER_SEC) - NSEC_PER_SEC);
    clean_record_append(&drain->cleaner.out, &record);
    return flush(drain);
}
