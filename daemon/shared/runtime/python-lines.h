/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the line of a Python instruction in its code object's table. CPython describes the formats
 * in Objects/lnotab_notes.txt and, since 3.11, in its notes on code objects. */
#pragma once

#include "daemon/shared/runtime/texts.h"

/* One walk reads at most this many entries of line tables, which is some 2,000 lines of source. */
#define LINE_STEPS_MAX 16384
#define LINE_STEPS_AT_ONCE 4
/* A line is remembered until these bits of the time change, which they do about once a second. */
#define KNOWN_LINE_TIME_SHIFT 30
#define LINE_WINDOW_BYTES (8UL * WALK_LINE_WINDOW_WORDS)

#define NO_LINE_CHANGE (-128)
#define ENTRY_START 0x80
#define FORM_ONE_LINE 10
#define FORM_NO_COLUMNS 13
#define FORM_NO_LOCATION 15

/* Returns the table's next eight bytes, with zeros past its end. */
static inline __u64 peek_line_table(RuntimeWalk *walk)
{
    PythonWalk *scan = &walk->python;
    __u64 left = scan->table_size - scan->position;

    if (scan->position - scan->window_start >= LINE_WINDOW_BYTES) {
        scan->window_start = scan->position;
        if (!read_task(walk, scan->window, at_most(left, sizeof scan->window),
                       scan->table + scan->position))
            scan->table_size = 0;
    }

    __u64 offset = scan->position - scan->window_start, shift = offset % 8 * 8;
    const __u64 *words = &scan->window[at_most(offset / 8, WALK_LINE_WINDOW_WORDS - 1)];
    __u64 bytes = words[0] >> shift | words[1] << 1 << (63 - shift);
    return left < 8 ? bytes & ((1ULL << 8 * left) - 1) : bytes;
}

/* Decodes a signed number of up to three groups of six bits. */
static inline __u32 decode_line_change(__u64 bytes)
{
    __u32 value = bytes & 0x3f;

    if (bytes & 0x40)
        value |= (bytes >> 8 & 0x3f) << 6;
    if ((bytes & 0x4040) == 0x4040)
        value |= (bytes >> 16 & 0x3f) << 12;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Returns the distance from the first of these BYTES to the next that starts an entry. */
static inline __u64 distance_to_next_entry(__u64 bytes)
{
    __u64 starts = bytes >> 8 & 0x0080808080808080;

    /* The product moves the index of the lowest such byte into the top byte. */
    return starts ? 1 + (((starts & -starts) >> 7) * 0x0001020304050607 >> 56) : 8;
}

static inline void take_location_entry(PythonWalk *scan, __u64 bytes)
{
    __u32 form = bytes >> 3 & 0xf;

    scan->position += distance_to_next_entry(bytes);
    if (!(bytes & ENTRY_START))
        return;

    scan->reached += 2 * ((bytes & 7) + 1);
    if (form >= FORM_NO_COLUMNS && form != FORM_NO_LOCATION)
        scan->line += decode_line_change(bytes >> 8);
    else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
        scan->line += form - FORM_ONE_LINE;
}

/* In 3.9, a pair's change of line holds from the end of its range. In 3.10 it holds for it. */
static inline void take_pair(PythonWalk *scan, __u64 bytes, __u32 minor)
{
    __s32 change = (__s32)(bytes >> 8 & 0x7f) - (__s32)(bytes >> 8 & 0x80);

    scan->position += 2;
    scan->reached += bytes & 0xff;
    if (minor == 9 ? scan->reached <= scan->target : change != NO_LINE_CHANGE)
        scan->line += (__u32)change;
}

/* Returns whether the search has ended. */
static inline __attribute__((always_inline)) bool take_line_entry(RuntimeWalk *walk)
{
    PythonWalk *scan = &walk->python;
    __u32 minor = walk->layout.python.minor;

    if (scan->position >= scan->table_size) {
        scan->is_found = minor == 9 && scan->position == scan->table_size;
        return true;
    }

    __u64 bytes = peek_line_table(walk);
    if (minor >= 11)
        take_location_entry(scan, bytes);
    else
        take_pair(scan, bytes, minor);
    scan->line_steps++;
    scan->is_found = scan->reached > scan->target;
    return scan->is_found;
}

/* A call costs more than an entry does. */
static long take_line_entries(__u32 index, RuntimeWalk **context)
{
    for (int i = 0; i < LINE_STEPS_AT_ONCE; i++)
        if (take_line_entry(*context))
            return 1;
    return 0;
}

/* Reads the start of the line TABLE, and adds it to HASH. The addresses alone do not identify a
 * table, since code that is compiled anew often gets those of the code that was freed. */
static inline __u64 hash_line_table(RuntimeWalk *walk, __u64 hash, __u64 table)
{
    const PythonOffsets *at = &walk->layout.python.offsets;

    read_string_object(walk, table, at->bytes_data);
    walk->python.table_size = member(walk, at->bytes_size);
    walk->object_size = at_most(walk->object_size, at->bytes_data + walk->python.table_size + 7);
    for (__u64 offset = 0; offset < SHORT_TEXT_BYTES; offset += 8)
        hash = hash_word(hash, member(walk, at->bytes_data + offset));
    return hash_word(hash, walk->python.table_size);
}

/* Returns the line of the instruction TARGET bytes into its code, or zero. TABLE is the address of
 * the code's line table, and KEY a hash of all that identifies the code. */
WALK_FUNCTION __u32 python_find_line(RuntimeWalk *walk, __u64 key, __u64 table, __u64 target,
                                     __u32 first_line)
{
    if (!walk)
        return 0;

    key = hash_line_table(walk, hash_word(key, walk->thread.time >> KNOWN_LINE_TIME_SHIFT), table);
    key = hash_word(key, target << 32 | first_line);
    KnownLine *known = &walk->lines[at_most(key % WALK_LINES, WALK_LINES - 1)];
    if (known->key == key && known->pid == walk->thread.pid)
        return known->line;

    const PythonOffsets *at = &walk->layout.python.offsets;
    PythonWalk *scan = &walk->python;
    __u32 steps = LINE_STEPS_MAX - scan->line_steps;

    scan->table = table + at->bytes_data;
    scan->window_start = -LINE_WINDOW_BYTES;
    scan->position = scan->reached = scan->is_found = 0;
    scan->target = target;
    scan->line = first_line;

    RuntimeWalk *context = walk;
    repeat(steps / LINE_STEPS_AT_ONCE, take_line_entries, &context);

    /* A table that is too long for most of a walk's steps is not tried again. */
    __u32 line = scan->is_found ? scan->line : 0;
    if (scan->is_found ||
        (LINE_STEPS_MAX - scan->line_steps < LINE_STEPS_AT_ONCE && steps > LINE_STEPS_MAX / 2))
        *known = (KnownLine){ key, walk->thread.pid, line };
    return line;
}
