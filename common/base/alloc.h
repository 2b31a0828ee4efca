/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Allocation that ends the process when memory runs out. Whoever takes a size from input checks it
 * against a limit first. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "common/base/macro.h"

_Noreturn void out_of_memory(void);

/* Evaluates to ALLOCATION, a pointer that a library has just allocated, or ends the process if it
 * is NULL. */
#define MUST(allocation)                                                                           \
    ({                                                                                             \
        __typeof__(allocation) allocated_ = (allocation);                                          \
        if (!allocated_)                                                                           \
            out_of_memory();                                                                       \
        allocated_;                                                                                \
    })

void *must_calloc(size_t n, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_vasprintf(const char *format, va_list arguments) _printf_(1, 0)
    __attribute__((returns_nonnull));
char *must_asprintf(const char *format, ...) _printf_(1, 2) __attribute__((returns_nonnull));

#define NEW(type) ((type *)must_calloc(1, sizeof(type)))

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}
#define _cleanup_free_ _cleanup_(freep)
