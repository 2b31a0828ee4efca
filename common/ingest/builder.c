/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/builder.h"

#include "common/base/clock.h"
#include "common/base/thread-pool.h"
#include "common/ingest/heap.h"
#include "common/ingest/sample-stack.h"
#include "common/ingest/syscalls.h"
#include "common/ingest/usage-log.h"
#include "common/ingest/wakers.h"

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
    VECTOR(EventKind) kinds; /* of each event */

    UsageLog usage;
    Unfollowed unfollowed;
    bool has_seen_exec;
    HeapTracker heap;
    SyscallTracker syscalls;
    WakerTracker wakers;
    int64_t paused_at, pause_counted_until; /* valid while `info` says that it is paused */
    VECTOR(RateRow) rates;                  /* of each event, as they were asked for */
    /* As in the last rate rows, which backpressure may have changed. */
    uint32_t stride, stack_bytes;
    ThreadPool *pool;
    Pending *batch;
    size_t n_pending, batch_size;
};

static bool has_kind(const Builder *builder, EventKind kind)
{
    return builder->assembler.event_of_kind[kind] != 0;
}

static void begin_program(const Process *process, StreamType type, void *userdata)
{
    Builder *builder = userdata;

    usage_log_begin(&builder->usage, process->pid, process->row, type);
    builder->has_seen_exec |= type == STREAM_EXEC;
    if (type == STREAM_EXEC && has_kind(builder, EVENT_KIND_HEAP_ALLOCATED))
        heap_tracker_expect_hello(&builder->heap, process->pid);
}

static void end_program(const Process *process, StreamType type, void *userdata)
{
    Builder *builder = userdata;

    if (type == STREAM_EXIT)
        usage_log_end(&builder->usage, process->pid, process->ended);
    if (type == STREAM_EXIT && process->is_starting && !process->space)
        unfollowed_add(&builder->unfollowed, EVENT_KIND_SYSCALLS, process->name, UNFOLLOWED_HIDDEN);
    heap_tracker_end(&builder->heap, process,
                     type == STREAM_EXIT ? HEAP_ENDS_BY_EXIT : HEAP_ENDS_BY_EXEC);
}

Builder *builder_new(RecordingWriter *writer, RecordingInfo *info, const Architecture *architecture,
                     uint64_t start_nsec)
{
    Builder *builder = NEW(Builder);

    builder->writer = builder->tasks.writer = builder->tree.writer = writer;
    builder->info = info;
    builder->usage.writer = writer;
    builder->tasks.observer = (TaskObserver){ begin_program, end_program, builder };
    builder->heap.assembler = builder->syscalls.assembler = builder->wakers.assembler =
        &builder->assembler;
    builder->unfollowed.assembler = &builder->assembler;
    builder->heap.unfollowed = &builder->unfollowed;
    info->is_paused = false;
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
    EventKind kind = event_row_kind(event);

    rate.event = writer_add_event(builder->writer, event);
    VECTOR_PUSH(&builder->kinds, kind);
    builder->assembler.event_of_kind[kind] = (uint16_t)builder->kinds.n;
    if (builder->info->counts || event_traits(kind)->is_traced)
        return;

    writer_add_rate(builder->writer, &rate);
    if (kind != EVENT_KIND_OFF_CPU)
        VECTOR_PUSH(&builder->rates, rate);
}

void builder_use_origins(Builder *builder)
{
    builder->tasks.uses_origins = true;
    builder->tasks.observer = (TaskObserver){};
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
    vector_free(&builder->kinds);
    usage_log_done(&builder->usage);
    unfollowed_done(&builder->unfollowed);
    heap_tracker_done(&builder->heap);
    syscall_tracker_done(&builder->syscalls);
    waker_tracker_done(&builder->wakers);
    tasks_done(&builder->tasks);
    tree_done(&builder->tree);
    free(builder);
}

static void unwind_in_pool(size_t index, void *userdata)
{
    const Builder *builder = userdata;

    sample_stack_prepare(&builder->assembler, &builder->batch[index]);
}

static uint16_t flags_of_state(uint32_t flags)
{
    if (flags & STREAM_SAMPLE_IDLE)
        return SAMPLE_IDLE;
    if (flags & STREAM_SAMPLE_BLOCKED)
        return SAMPLE_BLOCKED;
    return flags & STREAM_SAMPLE_PREEMPTED ? SAMPLE_PREEMPTED : 0;
}

static void store_sample(Builder *builder, Pending *pending)
{
    const StreamRecord *record = &pending->view.record;

    if (record->sample.flags & STREAM_SAMPLE_UNATTRIBUTED)
        builder->info->totals.unattributed++;
    else
        sample_stack_store(&builder->assembler, pending);

    if (pending->kind == EVENT_KIND_HEAP_ALLOCATED) {
        heap_tracker_allocate(&builder->heap, record, pending->sample);
    } else if (pending->kind == EVENT_KIND_SYSCALLS) {
        syscall_tracker_add_stack(&builder->syscalls, pending);
    } else if (pending->kind == EVENT_KIND_WAKERS) {
        waker_tracker_add(&builder->wakers, pending);
    } else {
        pending->sample.flags |= flags_of_state(record->sample.flags);
        sample_store(&builder->assembler, &pending->sample);
    }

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
    /* These samples must keep their order with the records of frees, counts and exits. */
    bool needs_order =
        has_kind(builder, EVENT_KIND_HEAP_ALLOCATED) || has_kind(builder, EVENT_KIND_SYSCALLS);

    builder->batch_size = builder->pool && !needs_order ? BATCH_SAMPLES_MAX : 1;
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
    pending->kind = sample->event < builder->kinds.n ? builder->kinds.items[sample->event]
                                                     : EVENT_KIND_OCCURRENCES;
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

    if (builder->info->is_paused && time >= builder->paused_at && from->kind != BRANCH_STACK_LOST)
        return;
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

static void take_totals(RecordingTotals *totals, const StreamTotals *from)
{
    totals->has_usage = true;
    totals->usage = from->usage;
    totals->heap = from->heap;
    totals->lost_usage = from->lost_usage;
    totals->lost_traced = from->lost_traced;
}

static void count_paused_time(Builder *builder, int64_t time)
{
    if (builder->info->is_paused && time > builder->pause_counted_until)
        builder->info->totals.paused_nsec +=
            (uint64_t)(time - TAKE_VALUE(builder->pause_counted_until, time)) * NSEC_PER_USEC;
}

static void set_paused(Builder *builder, bool is_paused, int64_t time)
{
    count_paused_time(builder, time);
    if (TAKE_VALUE(builder->info->is_paused, is_paused) == is_paused)
        return;

    builder->heap.has_paused = true;
    if (is_paused)
        builder->paused_at = builder->pause_counted_until = time;
    writer_put_pause(builder->writer,
                     &(PauseRow){ builder->paused_at, is_paused ? TIME_UNKNOWN : time });
}

static void set_directory(Builder *builder, const StreamView *view)
{
    const Process *process = tasks_find_process(&builder->tasks, view->record.pid);

    if (process && process->row)
        writer_set_directory(builder->writer, process->row, view->path);
}

static void hide_process(Builder *builder, uint32_t pid)
{
    Process *process = tasks_find_process(&builder->tasks, pid);

    if (process && !TAKE_VALUE(process->is_undumpable, true))
        unfollowed_add(&builder->unfollowed, EVENT_KIND_SYSCALLS, process->name,
                       UNFOLLOWED_UNDUMPABLE);
}

static void add_syscalls(Builder *builder, const StreamView *view, int64_t time)
{
    SegmentSample bare = { .time = (uint64_t)time, .cpu = view->record.syscalls.cpu };
    Process *process;

    if (!has_kind(builder, EVENT_KIND_PATH_ERRORS))
        return;

    bare.thread = tasks_find(&builder->tasks, &view->record, time, &process);
    if (view->record.type == STREAM_PATH)
        syscall_tracker_add_path(&builder->syscalls, view, bare);
    else
        syscall_tracker_add_count(&builder->syscalls, view, process, bare);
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

    switch (record->type) {
    case STREAM_SAMPLE:
        add_sample(builder, view, time);
        break;
    case STREAM_BRANCH_STACK:
        add_branch_stack(builder, view, time);
        break;
    case STREAM_KERNEL_SYMBOL:
        tree_define_kernel_symbol(&builder->tree, view->module, view->name, record->symbol_size,
                                  record->symbol_rank);
        break;
    case STREAM_PROGRESS:
        take_progress(&builder->info->totals, &record->progress);
        add_rates(builder, &record->progress, time);
        count_paused_time(builder, time);
        break;
    case STREAM_TOTALS:
        take_totals(&builder->info->totals, &record->totals);
        break;
    case STREAM_PAUSE:
        set_paused(builder, record->is_paused, time);
        break;
    case STREAM_COUNT:
        add_count(builder, record->count, time);
        break;
    case STREAM_PROBLEM:
        add_problem(builder, view);
        break;
    case STREAM_ARGUMENTS:
        tasks_set_arguments(&builder->tasks, view);
        break;
    case STREAM_DIRECTORY:
        set_directory(builder, view);
        break;
    case STREAM_USAGE:
        usage_log_add(&builder->usage, record, time);
        break;
    case STREAM_SYSCALLS:
    case STREAM_PATH:
        add_syscalls(builder, view, time);
        break;
    case STREAM_HEAP:
        heap_tracker_take(&builder->heap, record);
        break;
    case STREAM_UNDUMPABLE:
        hide_process(builder, record->pid);
        break;
    case STREAM_CGROUP:
        tasks_define_cgroup(&builder->tasks, view->name);
        break;
    case STREAM_MMAP:
        add_mapping(builder, view, time, file);
        break;
    default:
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
    MapEntry *entry = NULL;

    for (const Process *process; (process = tasks_next_process(&builder->tasks, &entry));)
        heap_tracker_end(&builder->heap, process, HEAP_ENDS_WITH_RECORDING);

    /* The stream has no record of a command that was hidden from its first instruction. */
    if (!builder->has_seen_exec && streq(builder->info->scope, "command")) {
        unfollowed_add(&builder->unfollowed, EVENT_KIND_HEAP_ALLOCATED, "the command",
                       UNFOLLOWED_HIDDEN);
        unfollowed_add(&builder->unfollowed, EVENT_KIND_SYSCALLS, "the command", UNFOLLOWED_HIDDEN);
    }
    builder->info->is_paused = false;
    jit_source_finish(&builder->jit);
    return builder_commit(builder);
}
