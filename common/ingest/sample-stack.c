/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/sample-stack.h"

/* Returns the sample's runtime state, if that was read by the layout of the runtime of this KIND
 * that the process has. The collector can be ahead of the records, or behind them. */
static Cursor find_runtime_state(const Pending *pending, RuntimeKind kind)
{
    const ProcessRuntime *known = &pending->process->runtime;
    Cursor state = cursor_make(pending->view.runtime, pending->view.record.sample.runtime_size);

    if (!known->file || known->file->runtime->layout.kind != kind)
        return (Cursor){};

    RuntimeLayout layout = known->file->runtime->layout;
    layout.anchor = known->anchor;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
    if (state.left < sizeof(RuntimeState) || memcmp(state.at, &layout, sizeof layout) != 0)
        return (Cursor){};
    return state;
}

/* Returns false if the sample has no state of a Go thread. */
static bool find_go_state(const Pending *pending, GoState *ret, StackCopy *ret_other)
{
    Cursor state = cursor_at(find_runtime_state(pending, RUNTIME_GO), sizeof(RuntimeState));

    cursor_read(&state, ret, sizeof *ret);
    *ret_other = (StackCopy){ ret->copy_address, state.at, .size = state.left };
    return !state.failed;
}

static void unwind_copy(const StackAssembler *assembler, Pending *pending, bool from_cache)
{
    const StreamView *view = &pending->view;
    const StreamSample *sample = &view->record.sample;
    const Architecture *architecture = &assembler->architecture;
    bool is_32_bit = (sample->flags & STREAM_SAMPLE_32_BIT) && architecture->compat;
    Registers registers = {};
    StackCopy other;
    GoState go;

    if (is_32_bit)
        architecture = architecture->compat;
    for (size_t i = 0; i < MIN(sample->n_registers, N_REGISTERS); i++)
        register_set(&registers, architecture->from_perf[i],
                     is_32_bit ? (uint32_t)view->registers[i] : view->registers[i]);
    registers.pc = registers.values[architecture->pc];

    bool is_go = find_go_state(pending, &go, &other);
    StackCopy copy = { .address = registers.values[architecture->sp] - sample->red_zone,
                       .data = view->stack,
                       .size = sample->stack_size,
                       .is_whole = sample->flags & STREAM_SAMPLE_WHOLE_STACK,
                       .is_32_bit = is_32_bit,
                       .other = is_go ? &other : NULL };
    SampledThread thread = { .architecture = architecture,
                             .space = pending->space,
                             .registers = &registers,
                             .copy = &copy,
                             .go = is_go ? &go : NULL,
                             .is_in_kernel = sample->n_kernel_frames > 0 };
    if (from_cache)
        pending->is_unwound = unwind_stack_from_cache(&thread, &pending->stack);
    else
        unwind_stack(&thread, &pending->stack);
}

void sample_stack_prepare(const StackAssembler *assembler, Pending *pending)
{
    if (pending->process && pending->view.record.sample.n_registers > 0)
        unwind_copy(assembler, pending, true);
}

/* A thread that has yet to leave the kernel has no callers, and clone's CFI does not say so. */
static bool is_newborn_thread(const StackAssembler *assembler, const StreamView *view)
{
    uint32_t n = view->record.sample.n_kernel_frames;

    return n > 0 && view->record.pid != view->record.tid &&
           startswith(tree_kernel_name(assembler->tree, view->kernel_frames[n - 1]),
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

static void find_user_stack(const StackAssembler *assembler, Pending *pending)
{
    const StreamView *view = &pending->view;
    const StreamSample *sample = &view->record.sample;
    Process *process = pending->process;
    UserStack *stack = &pending->stack;

    if (!pending->is_unwound) {
        stack->n = 0;
        stack->complete = true;
        stack->is_guessed = stack->exceeds_copy = false;
    }
    if (!process)
        return;

    if (sample->n_registers > 0 && !pending->is_unwound)
        unwind_copy(assembler, pending, false);
    else if (sample->n_registers == 0 && sample->n_user_chain > 0)
        unwind_chain(&assembler->architecture, pending->space, view->user_chain,
                     sample->n_user_chain, view->record.pid == view->record.tid, stack);
    replace_overwritten_files(&view->record, stack);
    if (!stack->complete && is_newborn_thread(assembler, view))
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

/* Every off-CPU stack ends in the same few scheduler functions. Without them, the leaf tells what
 * the thread waits for. A thread that was preempted waits for nothing in the kernel. */
static size_t count_scheduler_frames(const StackAssembler *assembler, const Pending *pending,
                                     size_t n_kernel)
{
    const StreamView *view = &pending->view;
    uint32_t flags = view->record.sample.flags;
    size_t n = 0;

    if ((flags & STREAM_SAMPLE_PREEMPTED) && pending->stack.n > 0)
        return n_kernel;

    for (; (flags & STREAM_SAMPLE_BLOCKED) && n + 1 < n_kernel; n++) {
        KernelFrame frame = view->kernel_frames[n];
        const char *name = tree_kernel_name(assembler->tree, frame);

        /* The collector's BPF program has no symbol. */
        if (frame.symbol && !strstr(name, "schedule") && !strstr(name, "sched_switch") &&
            !strstr(name, "perf_") && !strstr(name, "bpf_"))
            break;
    }
    return n;
}

JitMap *process_jit_map(Process *process, JitSource *source, uint32_t uid)
{
    if (!process->jit && source->open)
        process->jit = jit_map_new(source, process->pid, uid, process->started);
    return process->jit;
}

static uint32_t store_user_frame(const StackAssembler *assembler, const Pending *pending,
                                 const UserFrame *frame)
{
    JitMap *jit =
        may_be_compiled_at_run_time(frame) && !streq(frame->file->path, "[vdso]")
            ? process_jit_map(pending->process, assembler->jit, pending->view.record.origin.uid)
            : NULL;
    if (!jit)
        return tree_user_frame(assembler->tree, frame);

    jit_map_advance(jit, (int64_t)pending->sample.time);
    const char *name = jit_map_find(jit, frame->address);
    if (name)
        return tree_jit_frame(assembler->tree, name);

    uint32_t number = jit_map_defer(jit, frame->address);
    return number ? tree_deferred_frame(assembler->tree, frame->file, number)
                  : tree_user_frame(assembler->tree, frame);
}

static bool is_inside_loop(const UserStack *stack, const MappedFile *interpreter)
{
    for (size_t i = 0; i < stack->n; i++)
        if (frame_is_interpreter_loop(&stack->frames[i], interpreter))
            return true;
    return false;
}

static void find_script_stack(StackAssembler *assembler, const Pending *pending)
{
    const MappedFile *interpreter = pending->process ? pending->process->runtime.file : NULL;
    RecordingTotals *totals = assembler->totals;
    ScriptStack *script = &assembler->script;

    script->n = 0;
    script->is_cut = false;
    if (!interpreter || interpreter->runtime->kind == RUNTIME_GO ||
        (pending->view.record.sample.flags & STREAM_SAMPLE_LEAF_ONLY))
        return;

    RuntimeKind kind = interpreter->runtime->kind;
    script_stack_parse(kind, find_runtime_state(pending, kind), script);
    script_stack_place(script, &pending->stack, interpreter);
    if (script->directory.left > 0 && !pending->process->script_directory)
        pending->process->script_directory = script_stack_directory(script);
    if (script->n == 0 && !is_inside_loop(&pending->stack, interpreter))
        return;

    totals->interpreter_samples++;
    totals->missed_script_stacks += script->n == 0;
    totals->unknown_interpreter_samples += interpreter->runtime->layout.kind == RUNTIME_NONE;
}

static uint32_t store_script_frame(const StackAssembler *assembler, const Process *process,
                                   const ScriptFrame *frame)
{
    const ScriptStack *script = &assembler->script;
    _cleanup_free_ char *name = script_frame_name(script, frame);
    _cleanup_free_ char *file = script_frame_file(script, frame, process->script_directory);
    const char *kind = script->kind == RUNTIME_PERL ? BINARY_KIND_PERL : BINARY_KIND_PYTHON;

    return tree_script_frame(assembler->tree,
                             tree_script_symbol(assembler->tree, kind, file, *name ? name : "?"),
                             frame->line);
}

/* Stores the user frames in FRAMES from the leaf on, as far as there is ROOM. A script's frames are
 * inside the native frame that runs them. Returns their number. */
static size_t store_user_frames(const StackAssembler *assembler, const Pending *pending,
                                uint32_t *frames, size_t room)
{
    const ScriptStack *script = &assembler->script;
    const UserStack *native = &pending->stack;
    size_t n = 0, n_script = 0, n_native = 0;

    while (n < room && n < script->n + native->n) {
        if (n_script < script->n && script->frames[n_script].host <= n_native)
            frames[n++] =
                store_script_frame(assembler, pending->process, &script->frames[n_script++].frame);
        else
            frames[n++] = store_user_frame(assembler, pending, &native->frames[n_native++]);
    }
    return n;
}

static void judge_stack(const StackAssembler *assembler, Pending *pending, bool is_too_deep)
{
    const StreamSample *sample = &pending->view.record.sample;
    const UserStack *stack = &pending->stack;
    RecordingTotals *totals = assembler->totals;

    if (sample->flags & STREAM_SAMPLE_LEAF_ONLY)
        return;

    if (!stack->complete || is_too_deep || (sample->flags & STREAM_SAMPLE_CUT)) {
        pending->sample.flags |= SAMPLE_TRUNCATED;
        totals->unfollowed_stacks += !stack->complete && !stack->exceeds_copy &&
                                     sample->n_registers > 0 && stack->n < LIMIT_FRAMES;
    } else if (stack->is_guessed) {
        pending->sample.flags |= SAMPLE_GUESSED;
    }
}

/* C++'s operator new, and Rust's allocator, only pass a request on. */
static bool is_allocator(const UserFrame *frame)
{
    static const char *const prefixes[] = { "_Znw", "_Zna", "__rdl_", "__rust_alloc",
                                            "__rust_realloc" };
    Symbol symbol;

    if (!frame->file || !frame->file->binary ||
        !binary_find_symbol(frame->file->binary, frame->offset, &symbol))
        return false;

    ARRAY_FOREACH(prefix, prefixes)
        if (startswith(symbol.name, *prefix))
            return true;
    return false;
}

/* An allocation's stack ends in the preloaded library. Its innermost frame should be the code that
 * asked for the memory. */
static void drop_allocator_frames(UserStack *stack)
{
    size_t n = 0;

    while (n + 1 < stack->n &&
           (stack->frames[n].file == stack->frames[0].file || is_allocator(&stack->frames[n])))
        n++;
    stack->n -= n;
    memmove(stack->frames, stack->frames + n, stack->n * sizeof *stack->frames);
}

/* A system call's stack gets a label, and a wake-up has two stacks with a label between them. */
static size_t depth_limit_of(EventKind kind)
{
    if (kind == EVENT_KIND_WAKERS)
        return LIMIT_FRAMES / 2 - 1;
    return kind == EVENT_KIND_SYSCALLS ? LIMIT_FRAMES - 1 : LIMIT_FRAMES;
}

void sample_stack_store(StackAssembler *assembler, Pending *pending)
{
    const StreamView *view = &pending->view;
    size_t depth_limit = depth_limit_of(pending->kind);
    size_t n_kernel = MIN(view->record.sample.n_kernel_frames, depth_limit);
    SegmentSample *out = &pending->sample;
    StackTree *tree = assembler->tree;
    uint32_t frames[LIMIT_FRAMES];

    find_user_stack(assembler, pending);
    if (pending->kind == EVENT_KIND_HEAP_ALLOCATED)
        drop_allocator_frames(&pending->stack);
    find_script_stack(assembler, pending);
    size_t n_user = store_user_frames(assembler, pending, frames, depth_limit - n_kernel);
    for (size_t i = n_user; i-- > 0;)
        out->stack = tree_call(tree, out->stack, frames[i]);
    for (size_t i = n_kernel, skipped = count_scheduler_frames(assembler, pending, i);
         i-- > skipped;)
        out->stack = tree_call(tree, out->stack, tree_kernel_frame(tree, view->kernel_frames[i]));

    judge_stack(assembler, pending,
                assembler->script.is_cut || n_user < pending->stack.n + assembler->script.n);
}

void sample_store(StackAssembler *assembler, const SegmentSample *sample)
{
    RecordingTotals *totals = assembler->totals;

    totals->samples++;
    totals->truncated_stacks += (sample->flags & SAMPLE_TRUNCATED) != 0;
    totals->guessed_stacks += (sample->flags & SAMPLE_GUESSED) != 0;
    totals->stackless_samples += (sample->flags & SAMPLE_STACKLESS) != 0;
    totals->idle_samples += (sample->flags & SAMPLE_IDLE) != 0;
    if (sample->flags & SAMPLE_OFF_CPU) {
        totals->off_cpu_samples++;
        totals->off_cpu_nsec += sample->weight;
    }
    tree_add_sample(assembler->tree, sample);
}

HeldSample sample_hold(StackAssembler *assembler, const SegmentSample *sample)
{
    return (HeldSample){ *sample, tree_hold_stack(assembler->tree, sample->stack) };
}

SegmentSample sample_from_held(StackAssembler *assembler, const HeldSample *held, EventKind kind)
{
    SegmentSample sample = held->sample;

    sample.stack = tree_held_node(assembler->tree, held->hold);
    sample.event = assembler->event_of_kind[kind];
    return sample;
}
