/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/pipeline.h"

#include "common/base/clock.h"
#include "daemon/sampler/backpressure.h"
#include "daemon/sampler/synthesize.h"
#include "daemon/shared/branch-rate.h"
#include "daemon/shared/machine.h"

/* A batch goes once it is this old or this large. Within a round, only once it is many times as
 * large. */
#define FLUSH_NSEC (200 * NSEC_PER_MSEC)
#define FLUSH_BYTES (1536 * KIB)
#define ROUND_FLUSH_BYTES (8 * MIB)
/* A slice that starts ahead of its time follows processes from this long before it. */
#define WARM_UP_NSEC NSEC_PER_SEC

int pipeline_init(Pipeline *pipeline, const Job *job)
{
    const Plan *plan = &job->plan;
    long max_stack = machine_sysctl("kernel/perf_event_max_stack");
    Sanitizer *sanitizer = &pipeline->sanitizer;

    *pipeline = (Pipeline){
        .job = job,
        .end = UINT64_MAX,
        .sanitizer.architecture = ARCHITECTURE_NATIVE,
        .sanitizer.wants_stacks = plan->call_graph != CALL_GRAPH_NONE,
        .sanitizer.chain_limit = max_stack > 0 ? (size_t)max_stack : PERF_MAX_STACK_DEPTH,
        .sanitizer.names_kernel_branches = job->sampler.names_kernel_branches,
        .access = { .sanitizer = sanitizer, .synthesize = synthesize_readable_process },
        .tracker.sanitizer = sanitizer,
        .tracker.cgroups = { .scope_fd = FD_CGROUP, .scope_name = job->sampler.cgroup },
        .tracker.sees_all_pids = proc_has_first_pid_namespace(),
    };

    for (uint32_t i = plan->n_events; i-- > 0;)
        if (event_is_clock(&plan->events[i]))
            pipeline->coverage_event = i;
    PLAN_FOREACH(event, plan)
        if (event->kind == EVENT_KIND_OFF_CPU)
            pipeline->off_cpu =
                (OffCpu){ sanitizer, (uint32_t)(event - plan->events),
                          .period_nsec = MIN(plan_period_nsec(plan), NSEC_PER_SEC) };
    return stream_writer_init(&pipeline->writer, &sanitizer->out, job->n_threads);
}

static int flush(Pipeline *pipeline)
{
    pipeline->last_flush = pipeline->time;
    pipeline->failure = stream_writer_flush(&pipeline->writer);
    return pipeline->failure;
}

static uint64_t batch_bytes(const Pipeline *pipeline)
{
    return pipeline->sanitizer.out.n + pipeline->writer.stack_bytes;
}

void pipeline_begin_round(Pipeline *pipeline, bool is_behind)
{
    pipeline->full_rounds = is_behind ? pipeline->full_rounds + 1 : 0;
}

static RateWindow *window_of(Pipeline *pipeline, const Sample *sample)
{
    size_t index = (size_t)MIN(sample->record->cpu, CPU_NUMBER_MAX) * pipeline->job->plan.n_events +
                   sample->event;

    VECTOR_EXTEND(&pipeline->windows, index + 1);
    return &pipeline->windows.items[index];
}

/* A fixed period can ask for any rate. Timers get some slack, for their jitter. */
static bool is_over_rate(RateWindow *window, uint64_t time)
{
    uint64_t second = time / NSEC_PER_SEC;

    if (window->second != second)
        *window = (RateWindow){ second, 0, window->n_skipped };
    return ++window->samples > LIMIT_FREQUENCY + LIMIT_FREQUENCY / 100;
}

static void add_branches(Pipeline *pipeline, const PerfRecord *record)
{
    uint64_t stride =
        pipeline->job->sampler.rate_is_default ? branch_rate_stride(pipeline->branch_stacks) : 1;

    if (++pipeline->skipped_branch_stacks < stride)
        return;

    sanitizer_add_branch_stack(&pipeline->sanitizer, record,
                               pipeline->skipped_branch_stacks * record->sample.period);
    pipeline->skipped_branch_stacks = 0;
    pipeline->branch_stacks++;
}

Visibility pipeline_judge(Pipeline *pipeline, const Sample *sample)
{
    if (pipeline->job->plan.is_system_wide)
        return process_tracker_judge(&pipeline->tracker, sample->record, sample->uid);
    return task_access_judge(&pipeline->access, sample->record, sample->allowed, monotonic_nsec());
}

static void shorten_stack(Pipeline *pipeline, Backpressure limit, PerfSample *sample)
{
    pipeline->progress.shortened_stacks += sample->stack_size > limit.stack_bytes;
    perf_sample_limit_stack(sample, limit.stack_bytes);
}

/* Returns whether anything of the sample is left. */
static bool apply_backpressure(Pipeline *pipeline, RateWindow *window, PerfSample *sample)
{
    Backpressure limit = backpressure_choose(pipeline->writer.fullness, pipeline->full_rounds);
    StreamProgress *progress = &pipeline->progress;

    progress->stride = MAX(progress->stride, limit.stride);
    progress->stack_bytes = MIN(progress->stack_bytes ?: UINT32_MAX, limit.stack_bytes);
    if (++window->n_skipped < limit.stride) {
        progress->thinned_samples++;
        return false;
    }

    window->n_skipped = 0;
    sample->period *= limit.stride;
    shorten_stack(pipeline, limit, sample);
    return true;
}

static bool is_in_pause(const Pipeline *pipeline, uint64_t time)
{
    return time >= pipeline->paused_at && (pipeline->is_paused || time < pipeline->resumed_at);
}

/* RECORD is what is left of the sample's. Returns its position in the sanitizer's output. */
static size_t write_sample(Pipeline *pipeline, const Sample *sample, const PerfRecord *record,
                           Visibility visibility)
{
    const PerfSample *kept = &record->sample;

    if (visibility == VISIBLE_ALL && kept->stack_size > 0)
        pipeline->sanitizer.stack_position =
            stream_writer_put_stack(&pipeline->writer, kept->stack - kept->red_zone,
                                    kept->red_zone + kept->stack_size, sample->is_transient);
    pipeline->sanitizer.event = sample->event;
    return sanitizer_add_sample(&pipeline->sanitizer, record, visibility);
}

static bool is_too_early(const Pipeline *pipeline, const PerfRecord *record)
{
    return record->time + WARM_UP_NSEC < pipeline->begin && pipeline->job->plan.is_background;
}

void pipeline_add_sample(Pipeline *pipeline, const Sample *sample)
{
    const Plan *plan = &pipeline->job->plan;
    RateWindow *window = window_of(pipeline, sample);
    PerfRecord record = *sample->record;
    PerfSample *kept = &record.sample;

    if (is_too_early(pipeline, &record))
        return;
    if (pipeline->off_cpu.sanitizer)
        off_cpu_observe(&pipeline->off_cpu, &record);
    if (is_over_rate(window, record.time)) {
        pipeline->progress.lost_rate_limit++;
        return;
    }

    /* A sample that comes too early still has its process read from /proc while that exists. */
    Visibility visibility = pipeline_judge(pipeline, sample);
    if (record.time < pipeline->begin || record.time >= pipeline->end ||
        is_in_pause(pipeline, record.time))
        return;

    kept->period = plan_sample_weight(&plan->events[sample->event], kept->period);
    if (sample->event == pipeline->coverage_event &&
        !calibration_keeps(&pipeline->calibration, kept->period, (double)random() / RAND_MAX))
        return;

    pipeline->n_coverage_samples += sample->event == pipeline->coverage_event;
    perf_sample_limit_stack(kept, plan->stack_bytes);
    if (!apply_backpressure(pipeline, window, kept))
        return;

    if (sample->event == pipeline->coverage_event)
        *(visibility == VISIBLE_IDLE ? &pipeline->idle_weight : &pipeline->weight) += kept->period;
    write_sample(pipeline, sample, &record, visibility);
    if (visibility == VISIBLE_ALL && plan->branches == BRANCHES_HARDWARE && sample->event == 0)
        add_branches(pipeline, &record);

    if (batch_bytes(pipeline) >= ROUND_FLUSH_BYTES)
        flush(pipeline);
}

StreamSample *pipeline_add_traced_sample(Pipeline *pipeline, const Sample *sample)
{
    PerfRecord record = *sample->record;

    if (batch_bytes(pipeline) >= ROUND_FLUSH_BYTES)
        flush(pipeline);
    if (pipeline_judge(pipeline, sample) != VISIBLE_ALL)
        return NULL;

    record.time = MIN(record.time, pipeline->end);
    perf_sample_limit_stack(&record.sample, pipeline->job->plan.stack_bytes);
    shorten_stack(pipeline, backpressure_choose(pipeline->writer.fullness, pipeline->full_rounds),
                  &record.sample);

    size_t position = write_sample(pipeline, sample, &record, VISIBLE_ALL);
    return &((StreamRecord *)(pipeline->sanitizer.out.items + position))->sample;
}

void pipeline_set_paused(Pipeline *pipeline, bool is_paused, uint64_t now)
{
    StreamRecord record = { .type = STREAM_PAUSE, .time = MIN(now, pipeline->end) };

    if (is_paused) {
        off_cpu_flush(&pipeline->off_cpu, pipeline_counts_from(pipeline), record.time, true);
        pipeline->paused_at = now;
    } else {
        pipeline->resumed_at = now;
    }
    pipeline->is_paused = is_paused;
    record.is_paused = is_paused;
    stream_record_append(&pipeline->sanitizer.out, &record);
}

void pipeline_add_sideband(Pipeline *pipeline, const PerfRecord *record)
{
    if (is_too_early(pipeline, record))
        return;
    if (pipeline->off_cpu.sanitizer)
        off_cpu_observe(&pipeline->off_cpu, record);
    if (pipeline->job->plan.is_system_wide)
        process_tracker_observe(&pipeline->tracker, record);
    else
        task_access_observe(&pipeline->access, record);
}

void pipeline_note_gap(Pipeline *pipeline, bool has_missed_events)
{
    task_access_note_gap(&pipeline->access, has_missed_events, monotonic_nsec());
    process_tracker_note_gap(&pipeline->tracker);
}

void pipeline_end_round(Pipeline *pipeline, uint64_t time)
{
    stream_writer_copy_stacks(&pipeline->writer);
    pipeline->time = MAX(pipeline->time, time);
}

/* A slice's recorder gets nothing until the slice begins. So it holds no binary while the recorder
 * of the slice before still does. */
static bool is_waiting(const Pipeline *pipeline)
{
    return pipeline->time <= pipeline->begin + FLUSH_NSEC && pipeline->job->sampler.begin_nsec > 0;
}

int pipeline_send(Pipeline *pipeline, bool is_urgent)
{
    if (pipeline->failure < 0 || pipeline->sanitizer.out.n == 0 || is_waiting(pipeline))
        return pipeline->failure;
    if (is_urgent || batch_bytes(pipeline) >= FLUSH_BYTES ||
        pipeline->time >= pipeline->last_flush + FLUSH_NSEC)
        return flush(pipeline);
    return 0;
}

int pipeline_report(Pipeline *pipeline, const StreamProgress *progress, uint64_t lost_branch_stacks)
{
    StreamRecord record = { .type = STREAM_PROGRESS, .time = MIN(pipeline->time, pipeline->end) };
    StreamRecord loss = { .type = STREAM_BRANCH_STACK, .time = record.time };
    Buffer *out = &pipeline->sanitizer.out;

    if (is_waiting(pipeline) && !progress->is_final)
        return pipeline->failure;

    record.progress = *progress;
    pipeline->progress.stride = pipeline->progress.stack_bytes = 0;
    stream_writer_trim(&pipeline->writer);

    loss.branch_stack.kind = BRANCH_STACK_LOST;
    loss.branch_stack.weight = lost_branch_stacks;
    if (lost_branch_stacks > 0)
        stream_record_append(out, &loss);

    off_cpu_flush(&pipeline->off_cpu, pipeline_counts_from(pipeline),
                  MIN(record.time, pipeline_counts_until(pipeline)), progress->is_final);
    process_tracker_sweep(&pipeline->tracker, record.time);
    stream_record_append(out, &record);
    return flush(pipeline);
}
