/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/builder.h"

#include "common/base/clock.h"
#include "common/base/thread-pool.h"
#include "common/ingest/sample-stack.h"

#define BATCH_SAMPLES_MAX 256

struct Builder {
    RecordingWriter *writer;
    RecordingInfo *info;
    uint64_t start_nsec;
    Tasks tasks;
    StackTree tree;
    JitSource jit;
    StackAssembler assembler;
    RuntimeHandler *handle_runtime;
    VECTOR(RateRow) rates; /* of each event, as they were asked for */
    /* As in the last rate rows, which backpressure may have changed. */
    uint32_t stride, stack_bytes;
    ThreadPool *pool;
    Pending *batch;
    size_t n_pending, batch_size;
};

Builder *builder_new(RecordingWriter *writer, RecordingInfo *info, const Architecture *architecture,
                     uint64_t start_nsec)
{
    Builder *builder = NEW(Builder);

    builder->writer = builder->tasks.writer = builder->tree.writer = writer;
    builder->info = info;
    builder->assembler.architecture = *architecture;
    builder->assembler.tree = &builder->tree;
    builder->assembler.jit = &builder->jit;
    builder->assembler.totals = &info->totals;
    builder->start_nsec = start_nsec;
    builder->batch = NEW(Pending);
    builder->batch_size = 1;
    builder->stride = 1;
    builder->stack_bytes = (uint32_t)info->stack_bytes;
    return builder;
}

void builder_add_event(Builder *builder, const EventRow *event, RateRow rate)
{
    rate.event = writer_add_event(builder->writer, event);
    if (builder->info->counts)
        return;
    writer_add_rate(builder->writer, &rate);
    if (event_row_kind(event) != EVENT_KIND_OFF_CPU)
        VECTOR_PUSH(&builder->rates, rate);
}

void builder_use_origins(Builder *builder)
{
    builder->tasks.uses_origins = true;
}

static void name_late(uint32_t number, const char *name, void *tree)
{
    tree_name_late(tree, number, name);
}

void builder_use_jit_files(Builder *builder, JitOpener *open, uint64_t origin_nsec, bool is_live)
{
    builder->jit = (JitSource){ .open = open,
                                .name_late = name_late,
                                .userdata = &builder->tree,
                                .origin_usec = builder->info->started_usec,
                                .origin_nsec = origin_nsec,
                                .is_live = is_live };
}

uint64_t builder_watch_jit_files(Builder *builder)
{
    int64_t next = jit_source_watch(&builder->jit);

    return next == INT64_MAX ? UINT64_MAX : builder->start_nsec + (uint64_t)next * NSEC_PER_USEC;
}

void builder_report_runtimes(Builder *builder, RuntimeHandler *handle)
{
    builder->handle_runtime = handle;
}

void builder_use_threads(Builder *builder, unsigned n_threads)
{
    if (n_threads == 0)
        return;
    builder->pool = thread_pool_new(n_threads);
    free(builder->batch);
    builder->batch = must_calloc(BATCH_SAMPLES_MAX, sizeof *builder->batch);
}

void builder_free(Builder *builder)
{
    if (builder->pool)
        thread_pool_free(builder->pool);
    free(builder->batch);
    vector_free(&builder->rates);
    tasks_done(&builder->tasks);
    tree_done(&builder->tree);
    free(builder);
}

static void unwind_in_pool(size_t index, void *userdata)
{
    const Builder *builder = userdata;

    sample_stack_prepare(&builder->assembler, &builder->batch[index]);
}

static void store_sample(Builder *builder, Pending *pending)
{
    RecordingTotals *totals = &builder->info->totals;
    uint32_t flags = pending->view.record.sample.flags;
    SegmentSample *sample = &pending->sample;

    if (flags & STREAM_SAMPLE_UNATTRIBUTED)
        totals->unattributed++;
    else
        sample_stack_store(&builder->assembler, pending);
    if (flags & STREAM_SAMPLE_IDLE) {
        sample->flags |= SAMPLE_IDLE;
        totals->idle_samples++;
    }
    if (flags & (STREAM_SAMPLE_BLOCKED | STREAM_SAMPLE_PREEMPTED)) {
        sample->flags |= flags & STREAM_SAMPLE_BLOCKED ? SAMPLE_BLOCKED : SAMPLE_PREEMPTED;
        totals->off_cpu_samples++;
        totals->off_cpu_nsec += sample->weight;
    }
    totals->samples++;
    tree_add_sample(&builder->tree, sample);

    space_unref(pending->space);
    if (pending->process)
        process_unref(pending->process);
}

/* The thread pool unwinds what it can from the cached CFI rules, and leaves the rest to this
 * thread. */
static void store_batch(Builder *builder)
{
    if (builder->n_pending > 1)
        thread_pool_run(builder->pool, builder->n_pending, unwind_in_pool, builder);
    for (size_t i = 0; i < builder->n_pending; i++)
        store_sample(builder, &builder->batch[i]);
    builder->n_pending = 0;
}

void builder_begin_batch(Builder *builder)
{
    builder->batch_size = builder->pool ? BATCH_SAMPLES_MAX : 1;
}

void builder_end_batch(Builder *builder)
{
    store_batch(builder);
    builder->batch_size = 1;
}

static void add_sample(Builder *builder, const StreamView *view, int64_t time)
{
    const StreamSample *sample = &view->record.sample;
    Pending *pending = &builder->batch[builder->n_pending++];
    Process *process = NULL;

    pending->view = *view;
    pending->is_unwound = false;
    pending->sample = (SegmentSample){ .time = time,
                                       .weight = sample->weight,
                                       .cpu = sample->cpu,
                                       .event = (uint16_t)(sample->event + 1) };
    if (!(sample->flags & STREAM_SAMPLE_UNATTRIBUTED))
        pending->sample.thread = tasks_find(&builder->tasks, &view->record, time, &process);
    pending->process = process ? process_ref(process) : NULL;
    pending->space = process ? space_ref(process->space) : NULL;

    if (builder->n_pending == builder->batch_size)
        store_batch(builder);
}

static uint32_t frame_at(Builder *builder, const Process *process, uint64_t time_nsec, Place place)
{
    if (is_kernel_address(place))
        return tree_kernel_frame(&builder->tree, place_kernel_frame(place));

    const Mapping *mapping = process ? space_find(process->space, place) : NULL;
    UserFrame frame = { .address = place };

    if (mapping) {
        frame.file = mapped_file_at(mapping->file, time_nsec);
        frame.offset = place - mapping->start + mapping->offset;
    }
    return tree_user_frame(&builder->tree, &frame);
}

static void add_branch_stack(Builder *builder, const StreamView *view, int64_t time)
{
    const StreamBranchStack *from = &view->record.branch_stack;
    RecordingTotals *totals = &builder->info->totals;
    SegmentBranch branches[LIMIT_BRANCHES];
    uint64_t nsec = view->record.time;
    Process *process;

    if (from->kind == BRANCH_STACK_UNREAD || from->kind == BRANCH_STACK_LOST) {
        totals->lost_branch_stacks += from->kind == BRANCH_STACK_LOST ? from->weight : 1;
        totals->unread_branch_stacks += from->kind == BRANCH_STACK_UNREAD;
        return;
    }

    BranchStack branch_stack = { .time = time,
                                 .weight = from->weight,
                                 .instructions = from->instructions,
                                 .n_branches = from->n_branches };
    branch_stack.thread = tasks_find(&builder->tasks, &view->record, time, &process);

    /* An emulator can be so late that the process has exited, or runs another program. */
    if (from->kind != BRANCH_STACK_HARDWARE && (!process || time < process->started)) {
        totals->lost_branch_stacks++;
        return;
    }

    branch_stack.start =
        from->kind == BRANCH_STACK_HARDWARE ? 0 : frame_at(builder, process, nsec, from->start);
    for (uint32_t i = 0; i < from->n_branches; i++) {
        branches[i].from = frame_at(builder, process, nsec, view->branches[i].from);
        branches[i].to = frame_at(builder, process, nsec, view->branches[i].to);
    }
    branch_stack.end = frame_at(builder, process, nsec, from->end);

    totals->branch_stacks++;
    totals->branch_entries += from->n_branches;
    totals->stale_branch_stacks += from->kind == BRANCH_STACK_STALE;
    tree_add_branch_stack(&builder->tree, branch_stack, branches);
}

static void take_progress(RecordingTotals *totals, const StreamProgress *progress)
{
    totals->lost_ring_full = progress->lost_ring_full;
    totals->lost_rate_limit = progress->lost_rate_limit;
    totals->lost_sideband = progress->lost_sideband;
    totals->shortened_stacks = progress->shortened_stacks;
    totals->thinned_samples = progress->thinned_samples;
    totals->throttles = progress->throttles;
    totals->cpu_nsec = progress->cpu_nsec;
    totals->sampled_nsec = progress->sampled_nsec;
    totals->idle_nsec = progress->idle_nsec;
    totals->starved_events = progress->starved_events;
}

static void add_rates(Builder *builder, const StreamProgress *progress, int64_t time)
{
    uint32_t stack_bytes = (uint32_t)MIN(progress->stack_bytes, builder->info->stack_bytes);

    if (progress->stride == 0 ||
        (progress->stride == builder->stride && stack_bytes == builder->stack_bytes))
        return;

    builder->stride = progress->stride;
    builder->stack_bytes = stack_bytes;
    VECTOR_FOREACH(rate, &builder->rates)
        writer_add_rate(builder->writer,
                        &(RateRow){ rate->event, time,
                                    (rate->frequency + builder->stride - 1) / builder->stride,
                                    rate->period * builder->stride, stack_bytes });
}

static void add_count(Builder *builder, StreamCount count, int64_t time)
{
    count.row.time = time;
    writer_add_count(builder->writer, &count.row, count.slot);
}

static void add_problem(Builder *builder, const StreamView *view)
{
    const char *status =
        view->record.problem.is_unsupported ? COUNT_NOT_SUPPORTED : COUNT_NOT_COUNTED;

    writer_add_problem(builder->writer,
                       &(ProblemRow){ view->record.problem.event, status, view->name });
}

static void add_mapping(Builder *builder, const StreamView *view, int64_t time, MappedFile *file)
{
    const StreamRecord *record = &view->record;
    const PerfMmap *mmap = &record->mmap;
    RuntimeLayout layout;

    mapped_file_load(file);
    tasks_apply(&builder->tasks, record, time, file);
    if (builder->handle_runtime && file->runtime && file->runtime->layout.kind != RUNTIME_NONE &&
        runtime_place(file->runtime, file->binary, mmap->start, mmap->length, mmap->offset,
                      &layout))
        builder->handle_runtime(view, &layout);

    /* The lines of a perf map are dated from when the code appears, and not from its first sample.
     */
    bool is_dump = mapping_is_jit_dump(view->path);
    if (!is_dump && !(mapping_is_anonymous(view->path) && builder->jit.is_live))
        return;

    Process *process = tasks_find_process(&builder->tasks, record->pid);
    JitMap *jit = process_jit_map(process, &builder->jit, record->origin.uid);
    if (jit && is_dump)
        jit_map_use_dump(jit, view->path);
}

void builder_add(Builder *builder, const StreamView *view, MappedFile *file)
{
    const StreamRecord *record = &view->record;
    int64_t time =
        (int64_t)((MAX(record->time, builder->start_nsec) - builder->start_nsec) / NSEC_PER_USEC);

    if (record->type == STREAM_SAMPLE) {
        add_sample(builder, view, time);
    } else if (record->type == STREAM_BRANCH_STACK) {
        add_branch_stack(builder, view, time);
    } else if (record->type == STREAM_KERNEL_SYMBOL) {
        tree_define_kernel_symbol(&builder->tree, view->module, view->name, record->symbol_size,
                                  record->symbol_rank);
    } else if (record->type == STREAM_PROGRESS) {
        take_progress(&builder->info->totals, &record->progress);
        add_rates(builder, &record->progress, time);
    } else if (record->type == STREAM_COUNT) {
        add_count(builder, record->count, time);
    } else if (record->type == STREAM_PROBLEM) {
        add_problem(builder, view);
    } else if (record->type == STREAM_ARGUMENTS) {
        tasks_set_arguments(&builder->tasks, view);
    } else if (record->type == STREAM_CGROUP) {
        tasks_define_cgroup(&builder->tasks, view->name);
    } else if (record->type == STREAM_MMAP) {
        add_mapping(builder, view, time, file);
    } else {
        tasks_apply(&builder->tasks, record, time, NULL);
    }
}

int builder_commit(Builder *builder)
{
    tree_flush(&builder->tree);
    builder->info->totals.missed_binaries = builder->tree.missed_binaries;
    return writer_commit(builder->writer, builder->info);
}

int builder_finish(Builder *builder)
{
    jit_source_finish(&builder->jit);
    return builder_commit(builder);
}
