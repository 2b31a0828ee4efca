/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads binary input within bounds. A read past the end yields zero and sets `failed`, which stays
 * set, so a parser checks once when it is done. */
#pragma once

#include "common/base/macro.h"

typedef struct Cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
} Cursor;

static inline Cursor cursor_make(const void *data, size_t size)
{
    return (Cursor){ .at = data, .left = size };
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Consumes SIZE bytes and returns their address, or NULL if too few are left. */
static inline const void *cursor_take(Cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->at;

    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    if (size > 0)
        cursor->at += size;
    cursor->left -= size;
    return start;
}

/* Returns a cursor over what lies OFFSET or more bytes ahead of CURSOR. */
static inline Cursor cursor_at(Cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static inline const void *cursor_take_array(Cursor *cursor, uint64_t n, size_t item_size)
{
    return cursor_take(cursor, n > cursor->left ? UINT64_MAX : n * item_size);
}

static inline void cursor_read(Cursor *cursor, void *out, size_t size)
{
    const void *data = cursor_take(cursor, size);

    if (data)
        memcpy(out, data, size);
    else
        memset(out, 0, size);
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    uint8_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    uint32_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    uint64_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

/* Reads an unsigned LEB128 number. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t value = 0;

    if (__builtin_expect(cursor->left > 0 && *cursor->at < 0x80, true)) {
        cursor->left--;
        return *cursor->at++;
    }
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Reads a NUL-terminated string. Returns "" on failure. */
static inline const char *cursor_string(Cursor *cursor)
{
    const uint8_t *end = cursor->left > 0 ? memchr(cursor->at, 0, cursor->left) : NULL;
    const char *text = cursor_take(cursor, end ? (uint64_t)(end - cursor->at) + 1 : UINT64_MAX);

    return text ?: "";
}
