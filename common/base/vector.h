/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A growable array. A zeroed vector is empty. The macros evaluate VECTOR several times, and each
 * other argument once. */
#pragma once

#include "common/base/alloc.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t n, capacity;                                                                        \
    }

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* Makes room for EXTRA more items. */
#define VECTOR_RESERVE(vector, extra)                                                              \
    do {                                                                                           \
        size_t needed_ = (vector)->n + (extra);                                                    \
        if (!(vector)->items || needed_ > (vector)->capacity)                                      \
            (vector)->items = vector_grow((vector)->items, &(vector)->capacity, needed_,           \
                                          sizeof *(vector)->items);                                \
    } while (0)

#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                        \
        VECTOR_RESERVE(vector, 1);                                                                 \
        (vector)->items[(vector)->n++] = pushed_;                                                  \
    } while (0)

#define VECTOR_APPEND(vector, more)                                                                \
    VECTOR_FOREACH(appended_, more)                                                                \
    VECTOR_PUSH(vector, *appended_)

/* Appends zeroed items until there are at least LENGTH. */
#define VECTOR_EXTEND(vector, length)                                                              \
    do {                                                                                           \
        size_t length_ = (length);                                                                 \
        if (length_ > (vector)->n) {                                                               \
            size_t added_ = length_ - (vector)->n;                                                 \
            VECTOR_RESERVE(vector, added_);                                                        \
            memset((vector)->items + (vector)->n, 0, added_ * sizeof *(vector)->items);            \
            (vector)->n += added_;                                                                 \
        }                                                                                          \
    } while (0)

#define VECTOR_SORT(vector, compare)                                                               \
    do {                                                                                           \
        if ((vector)->n > 1)                                                                       \
            qsort((vector)->items, (vector)->n, sizeof *(vector)->items, compare);                 \
    } while (0)

/* In a vector sorted by MEMBER: the index of the first item whose MEMBER is above VALUE. */
#define VECTOR_UPPER_BOUND(vector, member, value)                                                  \
    ({                                                                                             \
        __typeof__(value) sought_ = (value);                                                       \
        size_t low_ = 0, high_ = (vector)->n;                                                      \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vector)->items[middle_].member <= sought_)                                        \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#define VECTOR_FOREACH(item, vector)                                                               \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->n; item++)

/* Frees a vector of any type. It also serves as a cleanup function. */
void vector_free(void *vector);
#define _cleanup_vector_ _cleanup_(vector_free)

typedef VECTOR(uint8_t) Buffer;
typedef VECTOR(uint32_t) IdVector;
typedef VECTOR(char *) Texts;       /* owns its strings */
typedef VECTOR(const char *) Words; /* borrows its strings */

void texts_free(Texts *texts);

void buffer_append(Buffer *buffer, const void *data, size_t size);
/* Appends TEXT and its terminating NUL. */
void buffer_append_string(Buffer *buffer, const char *text);
/* Appends VALUE as unsigned LEB128. */
void buffer_append_varint(Buffer *buffer, uint64_t value);
