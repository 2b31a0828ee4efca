/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/builder.h"

#include "common/base/clock.h"
#include "common/base/thread-pool.h"

#define BATCH_SAMPLES_MAX 256

/* A sample whose task is known, and whose stack is yet to be stored. */
typedef struct Pending {
    StreamView view;
    SegmentSample sample;
    Process *process;    /* NULL if it has exited */
    AddressSpace *space; /* as it was at the sample */
    bool is_unwound;
    UserStack stack;
} Pending;

struct Builder {
    RecordingWriter *writer;
    RecordingInfo *info;
    const Architecture *architecture;
    uint64_t start_nsec;
    Tasks tasks;
    StackTree tree;
    JitSource jit;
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
    builder->architecture = architecture;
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

void builder_use_perf_maps(Builder *builder, int (*open)(uint32_t pid, uint32_t uid))
{
    builder->jit = (JitSource){ .open = open, .origin_usec = builder->info->started_usec };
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

static void unwind_copy(const Builder *builder, Pending *pending, bool from_cache)
{
    const StreamView *view = &pending->view;
    const Architecture *architecture = builder->architecture;
    const StreamSample *sample = &view->record.sample;
    Registers registers = {};

    for (size_t i = 0; i < MIN(sample->n_registers, N_REGISTERS); i++)
        register_set(&registers, architecture->from_perf[i], view->registers[i]);
    registers.pc = registers.values[architecture->pc];

    StackCopy copy = { registers.values[architecture->sp], view->stack, sample->stack_size };
    if (from_cache)
        pending->is_unwound = unwind_stack_from_cache(architecture, pending->space, &registers,
                                                      &copy, &pending->stack);
    else
        unwind_stack(architecture, pending->space, &registers, &copy, &pending->stack);
}

static void unwind_in_pool(size_t index, void *userdata)
{
    const Builder *builder = userdata;
    Pending *pending = &builder->batch[index];

    if (pending->process && pending->view.record.sample.n_registers > 0)
        unwind_copy(builder, pending, true);
}

/* A thread that has yet to leave the kernel has no callers, and clone's CFI does not say so. */
static bool is_newborn_thread(const Builder *builder, const StreamView *view)
{
    uint32_t n = view->record.sample.n_kernel_frames;

    return n > 0 && view->record.pid != view->record.tid &&
           startswith(tree_kernel_name(&builder->tree, view->kernel_frames[n - 1]),
                      "ret_from_fork");
}

/* The callers that were found through another version's CFI are not the real ones. */
static void replace_overwritten_files(const StreamRecord *record, UserStack *stack)
{
    for (size_t i = 0; i < stack->n; i++) {
        MappedFile *file = mapped_file_at(stack->frames[i].file, record->time);

        if (file != stack->frames[i].file && record->sample.n_registers > 0) {
            stack->n = i + 1;
            stack->complete = false;
        }
        stack->frames[i].file = file;
    }
}

static void find_user_stack(Builder *builder, Pending *pending)
{
    const StreamView *view = &pending->view;
    const StreamSample *sample = &view->record.sample;
    Process *process = pending->process;
    UserStack *stack = &pending->stack;

    if (!pending->is_unwound) {
        stack->n = 0;
        stack->complete = true;
    }
    if (!process)
        return;

    if (sample->n_registers > 0 && !pending->is_unwound)
        unwind_copy(builder, pending, false);
    else if (sample->n_registers == 0 && sample->n_user_chain > 0)
        unwind_chain(builder->architecture, pending->space, view->user_chain, sample->n_user_chain,
                     view->record.pid == view->record.tid, stack);
    replace_overwritten_files(&view->record, stack);
    if (!stack->complete && is_newborn_thread(builder, view))
        stack->complete = true;
    if (stack->n == 0 || !process->is_starting)
        return;

    /* Until exec returns, the registers are those of the program that is gone. */
    if (stack->complete || sample->n_kernel_frames == 0) {
        process->is_starting = false;
    } else if (!stack->frames[0].file) {
        stack->n = 0;
        stack->complete = true;
    }
}

static bool may_be_compiled_at_run_time(const UserFrame *frame)
{
    return frame->file && (frame->file->kind == FILE_MEMORY || frame->file->is_data);
}

/* Returns the process's perf map, or NULL if the stack does not need it. */
static const JitMap *read_perf_map(Builder *builder, const Pending *pending)
{
    const StreamRecord *record = &pending->view.record;
    Process *process = pending->process;
    size_t i = 0;

    while (i < pending->stack.n && !may_be_compiled_at_run_time(&pending->stack.frames[i]))
        i++;
    if (i == pending->stack.n || !builder->jit.open || !process)
        return NULL;

    if (!process->jit)
        process->jit =
            jit_map_new(&builder->jit, process->pid, record->origin.uid, process->started);
    jit_map_update(process->jit, (int64_t)pending->sample.time);
    return process->jit;
}

static uint32_t store_user_frame(StackTree *tree, const JitMap *jit, const UserFrame *frame)
{
    const char *name =
        jit && may_be_compiled_at_run_time(frame) ? jit_map_find(jit, frame->address) : NULL;

    return name ? tree_jit_frame(tree, name) : tree_user_frame(tree, frame);
}

/* Every off-CPU stack ends in the same few scheduler functions. Without them, the leaf tells what
 * the thread waits for. A thread that was preempted waits for nothing in the kernel. */
static size_t count_scheduler_frames(const Builder *builder, const Pending *pending,
                                     size_t n_kernel)
{
    const StreamView *view = &pending->view;
    uint32_t flags = view->record.sample.flags;
    size_t n = 0;

    if ((flags & STREAM_SAMPLE_PREEMPTED) && pending->stack.n > 0)
        return n_kernel;

    for (; (flags & STREAM_SAMPLE_BLOCKED) && n + 1 < n_kernel; n++) {
        KernelFrame frame = view->kernel_frames[n];
        const char *name = tree_kernel_name(&builder->tree, frame);

        /* The collector's BPF program has no symbol. */
        if (frame.symbol && !strstr(name, "schedule") && !strstr(name, "sched_switch") &&
            !strstr(name, "perf_") && !strstr(name, "bpf_"))
            break;
    }
    return n;
}

static void add_stack(Builder *builder, Pending *pending)
{
    const StreamView *view = &pending->view;
    const StreamSample *sample = &view->record.sample;
    const UserStack *stack = &pending->stack;
    const JitMap *jit = read_perf_map(builder, pending);
    SegmentSample *out = &pending->sample;
    StackTree *tree = &builder->tree;
    size_t n_kernel = MIN(sample->n_kernel_frames, LIMIT_FRAMES);
    size_t n_user = MIN(stack->n, LIMIT_FRAMES - n_kernel);

    for (size_t i = n_user; i-- > 0;)
        out->stack = tree_call(tree, out->stack, store_user_frame(tree, jit, &stack->frames[i]));
    for (size_t i = n_kernel, skipped = count_scheduler_frames(builder, pending, i); i-- > skipped;)
        out->stack = tree_call(tree, out->stack, tree_kernel_frame(tree, view->kernel_frames[i]));

    if (!(sample->flags & STREAM_SAMPLE_LEAF_ONLY) &&
        (!stack->complete || n_user < stack->n || (sample->flags & STREAM_SAMPLE_CUT))) {
        out->flags |= SAMPLE_TRUNCATED;
        builder->info->totals.truncated_stacks++;
    }
}

static void store_sample(Builder *builder, Pending *pending)
{
    RecordingTotals *totals = &builder->info->totals;
    uint32_t flags = pending->view.record.sample.flags;
    SegmentSample *sample = &pending->sample;

    if (flags & STREAM_SAMPLE_UNATTRIBUTED) {
        totals->unattributed++;
    } else {
        find_user_stack(builder, pending);
        add_stack(builder, pending);
    }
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
    } else {
        if (file)
            mapped_file_load(file);
        tasks_apply(&builder->tasks, record, time, file);
    }
}

int builder_commit(Builder *builder)
{
    tree_flush(&builder->tree);
    builder->info->totals.missed_binaries = builder->tree.missed_binaries;
    return writer_commit(builder->writer, builder->info);
}
