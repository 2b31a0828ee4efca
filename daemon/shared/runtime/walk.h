/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the state of a language's runtime (common/runtime/state.h) from a thread's memory. That
 * memory is hostile, and may be caught in the middle of a change.
 *
 * The files of this directory are compiled twice: into the BPF program, which runs them at each
 * sample, and by reader.c for threads that were asleep before a recording began. So they are
 * written for the BPF verifier: loops are callbacks that keep their state in the RuntimeWalk, and
 * each index is capped where it is used. Whoever includes them first defines:
 *
 *   read_task(walk, to, size, address)
 *       Copies memory. Returns false and zeroes TO if it cannot.
 *   read_task_string(walk, to, size, address)
 *       The same for a string. Returns its size with the NUL.
 *   repeat(n, callback, context)
 *       Calls until the callback returns non-zero, N times at most.
 *   at_most(value, limit)
 *   WALK_FUNCTION
 *       Declares a function that the verifier checks only once.
 *
 * A RuntimeWalk serves one task after another, and must output no byte of an earlier process. */
#pragma once

#include "daemon/shared/runtime/walk-state.h"

#define WALK_HEAD_WORDS (sizeof(RuntimeState) / 8)
#define SMALLEST_PAGE_BYTES 4096ULL
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
/* The top of a stack is at most this far above the stack pointer. */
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

#define APPEND_ITEM(walk, item)                                                                    \
    do {                                                                                           \
        __builtin_memcpy(end_of_output(walk), __builtin_assume_aligned(&(item), 8), sizeof(item)); \
        (walk)->n_words += sizeof(item) / 8;                                                       \
    } while (0)
