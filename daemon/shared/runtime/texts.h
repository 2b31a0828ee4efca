/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Outputs the names and paths of a script's frames, each only once. */
#pragma once

#include "daemon/shared/runtime/walk.h"

#define SHORT_TEXT_BYTES 80

/* Returns whether there is room for SIZE more bytes. */
static inline bool has_room(RuntimeWalk *walk, __u64 size)
{
    bool fits = walk->n_words + (size + 7) / 8 <= WALK_OUTPUT_WORDS;

    walk->is_full |= !fits;
    return fits;
}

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
        return known[0].index;
    return known[1].address == address ? known[1].index : SCRIPT_NO_TEXT;
}

/* Completes an item of this TYPE, whose SIZE bytes follow the output's next word. */
static inline void end_bytes(RuntimeWalk *walk, __u16 type, __u64 size, __u32 width)
{
    __attribute__((aligned(8))) ScriptText text = { type, (__u16)size, width };

    APPEND_ITEM(walk, text);
    walk->n_words += size / 8;
    if (size % 8 != 0) {
        *end_of_output(walk) &= (1ULL << (size % 8 * 8)) - 1;
        walk->n_words++;
    }
}

/* Completes a text, which find_text() then has under KEY. Returns its index. */
static inline __u32 end_text(RuntimeWalk *walk, __u64 key, __u64 size, __u32 width)
{
    KnownText *known = entries_for_text(walk, key);
    __u32 index = walk->n_words;

    end_bytes(walk, SCRIPT_TEXT, size, width);
    known[1] = known[0];
    known[0] = (KnownText){ key, index };
    return index;
}

/* Like read_object(), for a string with a header of SIZE bytes. It also reads the start of the
 * text, if that is in the same page. */
static inline bool read_string_object(RuntimeWalk *walk, __u64 address, __u64 size)
{
    __u64 in_page = -(address + size) % SMALLEST_PAGE_BYTES;

    return read_object(walk, address, size + at_most(in_page, SHORT_TEXT_BYTES));
}

/* Outputs the SIZE bytes at OFFSET in the object at ADDRESS, which must be the one last read.
 * Returns the index of the text, or SCRIPT_NO_TEXT. */
WALK_FUNCTION __u32 walk_add_text(RuntimeWalk *walk, __u64 address, __u64 offset, __u64 size,
                                  __u32 width)
{
    const __u64 last_start = WALK_OBJECT_WORDS - SHORT_TEXT_BYTES / 8;

    size = at_most(size, SCRIPT_TEXT_BYTES_MAX);
    if (!walk || !has_room(walk, sizeof(ScriptText) + size))
        return SCRIPT_NO_TEXT;

    if (offset % 8 == 0 && offset / 8 <= last_start && size <= SHORT_TEXT_BYTES &&
        offset + size <= walk->object_size)
        __builtin_memcpy(end_of_output(walk) + 1, &walk->object[at_most(offset / 8, last_start)],
                         SHORT_TEXT_BYTES);
    else if (!read_task(walk, end_of_output(walk) + 1, at_most(size, SCRIPT_TEXT_BYTES_MAX),
                        address + offset))
        return SCRIPT_NO_TEXT;
    return end_text(walk, address, size, width);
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

/* Shortens the output to N_WORDS. Returns zero. */
WALK_FUNCTION int walk_rewind(RuntimeWalk *walk, __u32 n_words)
{
    if (!walk)
        return 0;

    /* The mask is all ones for a text that stays. A branch would cost the verifier much more. */
    for (int i = 0; i < WALK_TEXTS; i++)
        walk->texts[i].address &= -(((__u64)walk->texts[i].index - n_words) >> 63);
    walk->n_words = n_words;
    walk->is_full = false;
    return 0;
}
