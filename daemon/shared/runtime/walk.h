/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the state of a language's runtime (common/runtime/state.h) from a thread's memory. That
 * memory is hostile, and may be caught in the middle of a change.
 *
 * The files of this directory are compiled twice: into the BPF program, which runs them at each
 * sample, and by reader.c for threads that were asleep before a recording began. So they are
 * written for the BPF verifier: loops are callbacks that keep their state in the RuntimeWalk, and
 * each index is capped where it is used. Whoever includes them first defines:
 *
 *   read_task(walk, to, size, address)       copies memory; returns false and zeroes TO if it
 * cannot read_task_string(walk, to, size, address) the same for a string; returns its size with the
 * NUL repeat(n, callback, context)             calls until the callback returns non-zero, N times
 * at most at_most(value, limit) WALK_FUNCTION                            declares a function that
 * the verifier checks only once
 *
 * A RuntimeWalk serves one task after another, so no byte is output that this walk has not written.
 */
#pragma once

#include "daemon/shared/runtime/walk-state.h"

#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
/* An address counts as the top of a stack only if it is at most this far above the stack pointer.
 */
#define THREAD_STACK_BYTES_MAX (8UL * 1024 * 1024)

static inline __u64 hash_word(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * HASH_FACTOR;
    return hash ^ hash >> 32;
}

/* Returns zero if the word cannot be read. */
static inline __u64 read_word(RuntimeWalk *walk, __u64 address)
{
    read_task(walk, &walk->word, sizeof walk->word, address);
    return walk->word;
}

static inline __u32 read_half_word(RuntimeWalk *walk, __u64 address)
{
    read_task(walk, &walk->word, sizeof(__u32), address);
    return (__u32)walk->word;
}

/* Reads the first SIZE bytes of a structure, for member(). */
static inline bool read_object(RuntimeWalk *walk, __u64 address, __u64 size)
{
    walk->object_size = at_most(size, sizeof walk->object);
    return read_task(walk, walk->object, at_most(walk->object_size, sizeof walk->object), address);
}

/* Returns the bytes from OFFSET to the end of their word, in the structure that was last read. */
static inline __u64 member(const RuntimeWalk *walk, __u64 offset)
{
    __u64 word = walk->object[at_most(offset / 8, WALK_OBJECT_WORDS - 1)];

    return (offset | 7) < walk->object_size ? word >> (offset % 8 * 8) : 0;
}

static inline __u64 *end_of_output(RuntimeWalk *walk)
{
    return &walk->output.words[at_most(walk->n_words, WALK_OUTPUT_WORDS)];
}

/* Returns whether there is room for SIZE more bytes. Without it, the script's stack is cut. */
static inline bool has_room(RuntimeWalk *walk, __u64 size)
{
    bool fits = walk->n_words + (size + 7) / 8 <= WALK_OUTPUT_WORDS;

    walk->output.head.is_cut |= !fits;
    return fits;
}

#define APPEND_ITEM(walk, item)                                                                    \
    do {                                                                                           \
        __builtin_memcpy(end_of_output(walk), __builtin_assume_aligned(&(item), 8), sizeof(item)); \
        (walk)->n_words += sizeof(item) / 8;                                                       \
    } while (0)

/* Returns the two entries that can hold the text from ADDRESS. With only one, a name and a file
 * that shared it would fill the output in a deep recursion. */
static inline KnownText *entries_for_text(RuntimeWalk *walk, __u64 address)
{
    return &walk->texts[2 * at_most(address * HASH_FACTOR >> 59, WALK_TEXTS / 2 - 1)];
}

/* Returns the index of the text that was output from ADDRESS, or SCRIPT_NO_TEXT. */
static inline __u32 find_text(RuntimeWalk *walk, __u64 address)
{
    const KnownText *known = entries_for_text(walk, address);

    if (known[0].address == address)
        return (__u32)known[0].index;
    return known[1].address == address ? (__u32)known[1].index : SCRIPT_NO_TEXT;
}

/* Completes the text whose SIZE bytes follow the output's next word. Returns its index. */
static inline __u32 end_text(RuntimeWalk *walk, __u64 key, __u64 size, __u32 width)
{
    __attribute__((aligned(8))) ScriptText text = { SCRIPT_TEXT, (__u16)size, width };
    __u32 index = walk->n_words;

    APPEND_ITEM(walk, text);
    walk->n_words += size / 8;
    if (size % 8 != 0) {
        *end_of_output(walk) &= (1ULL << (size % 8 * 8)) - 1;
        walk->n_words++;
    }

    KnownText *known = entries_for_text(walk, key);
    known[1] = known[0];
    known[0] = (KnownText){ key, index };
    return index;
}

/* Outputs the SIZE bytes at ADDRESS as a text, which find_text() then has under KEY. Returns its
 * index, or SCRIPT_NO_TEXT. */
WALK_FUNCTION __u32 walk_add_text(RuntimeWalk *walk, __u64 key, __u64 address, __u64 size,
                                  __u32 width)
{
    size = at_most(size, SCRIPT_TEXT_BYTES_MAX);
    if (!walk || !has_room(walk, sizeof(ScriptText) + size) ||
        !read_task(walk, end_of_output(walk) + 1, at_most(size, SCRIPT_TEXT_BYTES_MAX), address))
        return SCRIPT_NO_TEXT;
    return end_text(walk, key, size, width);
}

/* Like walk_add_text(), for a string that ends with a NUL. */
WALK_FUNCTION __u32 walk_add_string(RuntimeWalk *walk, __u64 address)
{
    if (!walk || !address)
        return SCRIPT_NO_TEXT;

    __u32 known = find_text(walk, address);
    if (known)
        return known;

    long size = read_task_string(walk, end_of_output(walk) + 1, SCRIPT_TEXT_BYTES_MAX, address);
    if (size <= 0 || !has_room(walk, sizeof(ScriptText) + (__u64)size))
        return SCRIPT_NO_TEXT;
    return end_text(walk, address, (__u64)size - 1, 0);
}

/* Outputs `frame`, whose function is the one at FUNCTION. Returns whether the walk can go on. */
static inline bool add_frame(RuntimeWalk *walk, __u64 function)
{
    if (walk->output.head.is_cut || !has_room(walk, sizeof walk->frame))
        return false;

    walk->frame.type = SCRIPT_FRAME;
    APPEND_ITEM(walk, walk->frame);
    walk->signature = hash_word(walk->signature, function + walk->frame.line);
    walk->output.head.is_cut = ++walk->n_frames == SCRIPT_FRAMES_MAX;
    return !walk->output.head.is_cut;
}

static inline bool add_loop(RuntimeWalk *walk, __u64 stack_address)
{
    ScriptLoop loop = { SCRIPT_LOOP, .stack_address = stack_address };

    if (!has_room(walk, sizeof loop))
        return false;
    APPEND_ITEM(walk, loop);
    return true;
}
