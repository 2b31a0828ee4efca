/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX(MAX(needed, 8), 2 * *capacity);
    return MUST(reallocarray(items, *capacity, item_size));
}

void vector_free(void *vector)
{
    VECTOR(void) any;

    memcpy(&any, vector, sizeof any);
    free(any.items);
    memset(vector, 0, sizeof any);
}

void texts_free(Texts *texts)
{
    VECTOR_FOREACH(text, texts)
        free(*text);
    vector_free(texts);
}

void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    VECTOR_RESERVE(buffer, size);
    memcpy(buffer->items + buffer->n, data, size);
    buffer->n += size;
}

void buffer_append_string(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_append_varint(Buffer *buffer, uint64_t value)
{
    VECTOR_RESERVE(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->n++] = (uint8_t)(value | 0x80);
    buffer->items[buffer->n++] = (uint8_t)value;
}
