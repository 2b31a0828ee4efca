/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks a script's stack in two passes. The first notes each step of the interpreter's stack, which
 * takes few reads. The second outputs the steps from the outermost inwards, which takes many more
 * for the names. So it keeps the last walk's output as far as the steps are the same. */
#pragma once

#include "daemon/shared/runtime/texts.h"

/* Output is kept for at most this long. A function that is freed can be followed by another at the
 * same address, which looks the same to the first pass. */
#define KNOWN_STEPS_NSEC 10000000

/* Like read_object(), for a small one whose callers are just below it. One read serves several. */
static inline bool read_stacked_object(RuntimeWalk *walk, __u64 address, __u64 size)
{
    const __u64 window_bytes = 8UL * WALK_STACK_WINDOW_WORDS;

    walk->object_size = at_most(size, 8UL * WALK_STACKED_OBJECT_WORDS);
    __u64 end = address + walk->object_size;
    if (end < address)
        return false;

    if (address < walk->stack_window_start || end > walk->stack_window_end) {
        __u64 bytes = at_most(end - (address & -SMALLEST_PAGE_BYTES), window_bytes);

        if (!read_task(walk, walk->stack_window, bytes, end - bytes))
            return false;
        walk->stack_window_start = end - bytes;
        walk->stack_window_end = end;
    }

    __u64 first = at_most((address - walk->stack_window_start) / 8, WALK_STACK_WINDOW_WORDS);
    __builtin_memcpy(walk->object, &walk->stack_window[first], 8UL * WALK_STACKED_OBJECT_WORDS);
    return true;
}

static inline __u64 hash_step(const ScriptStep *step)
{
    return hash_word(hash_word(step->kind, step->function), step->position);
}

/* Notes the next step outwards. Returns whether the first pass can go on. */
static inline bool add_step(RuntimeWalk *walk, ScriptStep step)
{
    walk->n_frames += step.kind != STEP_LOOP;
    if (walk->n_frames > SCRIPT_FRAMES_MAX || walk->n_steps >= WALK_STEPS) {
        walk->output.head.is_cut = true;
        return false;
    }

    walk->steps[at_most(walk->n_steps++, WALK_STEPS - 1)] = step;
    walk->signature = hash_word(walk->signature, hash_step(&step));
    return true;
}

static inline bool add_loop(RuntimeWalk *walk, __u64 stack_address)
{
    return add_step(walk, (ScriptStep){ .position = stack_address, .kind = STEP_LOOP });
}

/* Returns the outermost step that is not in the output. */
static inline const ScriptStep *next_step(const RuntimeWalk *walk)
{
    return &walk->steps[at_most(walk->n_steps - 1 - walk->n_known_steps, WALK_STEPS - 1)];
}

static inline KnownStep *next_known_step(RuntimeWalk *walk)
{
    return &walk->known_steps[at_most(walk->n_known_steps, WALK_STEPS - 1)];
}

static long keep_step(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;
    const KnownStep *known = next_known_step(walk);

    if (known->hash != (__u32)hash_step(next_step(walk)))
        return 1;
    walk->n_words = known->n_words;
    walk->n_known_steps++;
    return 0;
}

/* Whether the last walk has followed the layout that this one will. */
static inline bool has_same_layout(const RuntimeWalk *walk)
{
    __u64 difference = 0;

    for (__u64 offset = 0; offset < sizeof walk->layout; offset += sizeof(__u64)) {
        __u64 word;

        __builtin_memcpy(&word, __builtin_assume_aligned((const char *)&walk->layout + offset, 8),
                         8);
        difference |= word ^ walk->output.words[offset / 8];
    }
    return difference == 0;
}

/* Forgets the last walk's output if it is too old, or of another program. */
static inline void begin_steps(RuntimeWalk *walk)
{
    const WalkedThread *thread = &walk->thread, *first = &walk->first_thread;

    if (thread->pid != first->pid || thread->exec_id != first->exec_id || !has_same_layout(walk) ||
        thread->time - first->time > KNOWN_STEPS_NSEC) {
        walk->n_known_steps = 0;
        walk->first_thread = *thread;
        walk->has_directory = false;
    }
    walk->n_steps = walk->n_frames = 0;
    walk->stack_window_start = walk->stack_window_end = 0;
}

/* Begins the second pass. Returns the most calls of end_step() that it can take. */
static inline __u32 keep_known_steps(RuntimeWalk *walk)
{
    __u32 n_candidates = (__u32)at_most(walk->n_known_steps, walk->n_steps);
    RuntimeWalk *context = walk;

    walk->n_known_steps = 0;
    repeat(n_candidates, keep_step, &context);
    walk_rewind(walk, walk->n_words);
    return walk->n_known_steps < walk->n_steps ? 2 * WALK_STEPS : 0;
}

static inline void output_frame(RuntimeWalk *walk)
{
    walk->frame.type = SCRIPT_FRAME;
    if (has_room(walk, sizeof walk->frame))
        APPEND_ITEM(walk, walk->frame);
}

static inline void output_loop(RuntimeWalk *walk, __u64 stack_address)
{
    ScriptLoop loop = { SCRIPT_LOOP, .stack_address = stack_address };

    if (has_room(walk, sizeof loop))
        APPEND_ITEM(walk, loop);
}

/* Follows the output of next_step(). Returns whether the second pass is done. If the output is
 * full, the pass starts again with the inner half of the steps. */
static inline bool end_step(RuntimeWalk *walk)
{
    if (walk->is_full) {
        walk->output.head.is_cut = true;
        walk->n_steps /= 2;
        walk->n_known_steps = 0;
        walk_rewind(walk, WALK_HEAD_WORDS);
    } else {
        *next_known_step(walk) = (KnownStep){ (__u32)hash_step(next_step(walk)), walk->n_words };
        walk->n_known_steps++;
    }
    return walk->n_known_steps >= walk->n_steps;
}
