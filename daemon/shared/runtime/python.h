/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks the frames of a CPython thread. */
#pragma once

#include "daemon/shared/runtime/python-lines.h"
#include "daemon/shared/runtime/steps.h"

/* The most interpreters and threads that are looked at. */
#define PYTHON_THREADS_MAX 1024
/* A thread's state is remembered if this many others come before it. */
#define PYTHON_THREADS_NEAR 8

/* A pthread_t is the thread pointer on x86-64, and at most this far below it on aarch64. */
#define THREAD_ID_DISTANCE_MAX 4096
/* Since 3.12, a frame with this owner or a higher one is on the C stack, and runs no code. */
#define OWNER_C_STACK 3
/* Since 3.14, the low bits of a frame's reference to its code are flags. */
#define REFERENCE_FLAGS 7ULL

#define STRING_KIND 7
#define STRING_IS_COMPACT 8
#define STRING_IS_ASCII 16

/* Looks at the state of one thread, and sets `frame` if that is ours and runs Python code. */
static inline void try_python_thread(RuntimeWalk *walk, __u64 thread, bool is_only_thread)
{
    const PythonLayout *layout = &walk->layout.python;
    const PythonOffsets *at = &layout->offsets;
    PythonWalk *python = &walk->python;
    __u64 own = walk->thread.thread_pointer;

    if (own ? own - read_word(walk, thread + at->thread_id) >= THREAD_ID_DISTANCE_MAX
            : !is_only_thread || walk->thread.pid != walk->thread.tid)
        return;

    python->frame = read_word(walk, thread + at->thread_frame);
    if (layout->minor == 11 || layout->minor == 12) {
        python->c_frame = python->frame;
        python->frame = read_word(walk, python->c_frame + at->c_frame_current);
    }
}

static inline __u64 *remembered_python_thread(RuntimeWalk *walk)
{
    return &walk->python_threads[at_most(walk->thread.tid % WALK_THREADS, WALK_THREADS - 1)];
}

static long visit_python_thread(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;
    const PythonOffsets *at = &walk->layout.python.offsets;
    PythonWalk *python = &walk->python;
    __u64 thread = python->thread;

    if (!thread) {
        if (!python->interpreter)
            return 1;
        python->thread = read_word(walk, python->interpreter + at->first_thread);
        python->interpreter = read_word(walk, python->interpreter + at->next_interpreter);
        return 0;
    }

    python->thread = read_word(walk, thread + at->next_thread);
    try_python_thread(walk, thread, ++python->n_threads == 1 && !python->thread);
    if (python->frame && python->n_threads > PYTHON_THREADS_NEAR)
        *remembered_python_thread(walk) = thread;
    return python->frame != 0;
}

/* Outputs the str object at ADDRESS. Returns the index of its text, or SCRIPT_NO_TEXT. */
WALK_FUNCTION __u32 python_add_string(RuntimeWalk *walk, __u64 address)
{
    if (!walk || !address)
        return SCRIPT_NO_TEXT;

    const PythonLayout *layout = &walk->layout.python;
    const PythonOffsets *at = &layout->offsets;
    __u32 known = find_text(walk, address);
    if (known)
        return known;
    if (!read_string_object(walk, address, at->string_data))
        return SCRIPT_NO_TEXT;

    __u64 form = member(walk, at->string_state) >> (layout->kind_shift & 31);
    if (!(form & STRING_IS_COMPACT))
        return SCRIPT_NO_TEXT;

    /* A string that is not ASCII has two more words in its header, and before 3.12 three. */
    __u64 data = at->string_data;
    if (!(form & STRING_IS_ASCII))
        data += layout->minor >= 12 ? 16 : 24;

    __u32 width = form & STRING_KIND;
    return walk_add_text(walk, address, data, member(walk, at->string_length) * width,
                         form & STRING_IS_ASCII ? 0 : width);
}

/* Returns how many bytes into its CODE a frame is. That object must be the one last read. */
static inline __s64 python_instruction_offset(RuntimeWalk *walk, __u64 code, __u64 instruction,
                                              __u32 copy)
{
    const PythonLayout *layout = &walk->layout.python;

    if (layout->minor <= 10)
        return (__s64)(__s32)instruction * (layout->minor == 10 ? 2 : 1);

    /* Without the GIL, a thread runs its own copy. A word with their number precedes the copies. */
    if (copy > 0)
        return (__s64)(instruction - read_word(walk, member(walk, layout->offsets.code_copies) +
                                                         8 * (1ULL + copy)));
    return (__s64)(instruction - code - layout->offsets.code_instructions);
}

/* Outputs a frame that runs CODE. Returns whether it is one to show. */
WALK_FUNCTION int python_output_frame(RuntimeWalk *walk, __u64 code, __u64 instruction, __u32 copy)
{
    if (!walk)
        return false;

    /* A frame that is being made or cleared may have no code object. */
    const PythonLayout *layout = &walk->layout.python;
    const PythonOffsets *at = &layout->offsets;
    if (!read_object(walk, code, layout->code_bytes) ||
        member(walk, at->object_type) != walk->layout.anchor + (__u64)layout->code_type)
        return false;

    /* The interpreter's own frame under a call of __init__ has that name as its file. */
    __u64 name = member(walk, at->code_name), file = member(walk, at->code_file);
    if (name == file)
        return false;

    __s64 offset = python_instruction_offset(walk, code, instruction, copy);
    __u32 line = (__u32)member(walk, at->code_first_line);
    if (offset >= 0)
        line = python_find_line(walk, hash_word(hash_word(code, name), file),
                                member(walk, at->code_lines), (__u64)offset, line);

    walk->frame = (ScriptFrame){ .line = line };
    walk->frame.name = (__u16)python_add_string(walk, name);
    walk->frame.file = (__u16)python_add_string(walk, file);
    output_frame(walk);
    return true;
}

static long output_python_step(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;
    const ScriptStep *step = next_step(walk);

    if (step->kind == STEP_LOOP)
        output_loop(walk, step->position);
    else
        python_output_frame(walk, step->function, step->position, step->copy);
    return end_step(walk);
}

static long visit_python_frame(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;
    const PythonLayout *layout = &walk->layout.python;
    const PythonOffsets *at = &layout->offsets;
    PythonWalk *python = &walk->python;
    __u64 frame = python->frame;

    /* Until 3.10 each frame is an object on the heap. */
    if (!frame || !(layout->minor <= 10 ? read_object(walk, frame, layout->frame_bytes)
                                        : read_stacked_object(walk, frame, layout->frame_bytes)))
        return 1;

    __u8 marker = (__u8)member(walk, at->frame_marker);
    python->frame = member(walk, at->frame_previous);
    if (layout->minor >= 12 && marker >= OWNER_C_STACK)
        return !add_loop(walk, frame);

    ScriptStep step = { member(walk, at->frame_code) & ~REFERENCE_FLAGS,
                        member(walk, at->frame_instruction), SCRIPT_FUNCTION,
                        at->frame_copy ? (__u32)member(walk, at->frame_copy) : 0 };
    if (!add_step(walk, step))
        return 1;

    /* Until 3.10 each frame has its own call of the loop. In 3.11 the marker says if it does. */
    if (layout->minor <= 10)
        return !add_loop(walk, 0);
    if (layout->minor == 11 && marker) {
        __u64 c_frame = python->c_frame;

        python->c_frame = read_word(walk, c_frame + at->c_frame_previous);
        return !add_loop(walk, c_frame);
    }
    return 0;
}

static inline void walk_python(RuntimeWalk *walk)
{
    PythonWalk *python = &walk->python;
    RuntimeWalk *context = walk;

    python->thread = python->frame = python->c_frame = 0;
    python->n_threads = python->line_steps = 0;
    python->interpreter =
        read_word(walk, walk->layout.anchor + walk->layout.python.offsets.first_interpreter);

    __u64 *remembered = remembered_python_thread(walk);
    if (*remembered && python->interpreter)
        try_python_thread(walk, *remembered, false);
    if (!python->frame) {
        *remembered = 0;
        repeat(PYTHON_THREADS_MAX, visit_python_thread, &context);
    }

    repeat(WALK_STEPS, visit_python_frame, &context);
    walk->output.head.is_cut |= python->frame != 0;
    repeat(keep_known_steps(walk), output_python_step, &context);
}
