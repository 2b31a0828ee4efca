/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads and writes ClickHouse's RowBinary format: numbers as they are in memory, and a varint
 * length ahead of each string or array. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/vector.h"

#define WIRE_PUT(buffer, type, value) buffer_append(buffer, &(type){ (type)(value) }, sizeof(type))

static inline void wire_put_text(Buffer *out, const char *text)
{
    buffer_append_varint(out, strlen(text));
    buffer_append(out, text, strlen(text));
}

static inline void wire_put_array(Buffer *out, const void *items, size_t n, size_t item_size)
{
    buffer_append_varint(out, n);
    buffer_append(out, items, n * item_size);
}

static inline uint16_t wire_u16(Cursor *cursor)
{
    uint16_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

/* Reads a string, which is "" if the cursor fails. The caller frees it. */
static inline char *wire_text(Cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    const char *text = cursor_take(cursor, size);

    return text ? MUST(strndup(text, size)) : must_strdup("");
}

/* Reads an array of strings, and appends them to OUT. */
static inline void wire_texts(Cursor *cursor, Texts *out)
{
    for (uint64_t n = cursor_varint(cursor); n > 0 && !cursor->failed; n--)
        VECTOR_PUSH(out, wire_text(cursor));
}

/* Consumes an array, and returns a cursor over its items. */
static inline Cursor wire_array(Cursor *cursor, size_t item_size)
{
    uint64_t n = cursor_varint(cursor);
    const void *items = cursor_take_array(cursor, n, item_size);

    return cursor_make(items, items ? n * item_size : 0);
}
