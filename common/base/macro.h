/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(string, first) __attribute__((format(printf, string, first)))

/* Defines FUNCTIONp, which calls FUNCTION on a variable that leaves scope unless it is NULL. */
#define DEFINE_CLEANUP(type, function)                                                             \
    static inline void function##p(type *pointer)                                                  \
    {                                                                                              \
        if (*pointer)                                                                              \
            function(*pointer);                                                                    \
    }

#define TAKE_VALUE(variable, empty)                                                                \
    ({                                                                                             \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = (empty);                                                                      \
        taken_;                                                                                    \
    })
#define TAKE_PTR(variable) TAKE_VALUE(variable, NULL)
#define TAKE_FD(variable) TAKE_VALUE(variable, -1)

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_FOREACH(item, array)                                                                 \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ELEMENTSOF(array); item++)

#define CONCATENATE_(a, b) a##b
#define CONCATENATE(a, b) CONCATENATE_(a, b)
/* A name for a macro's variable that does not shadow that of an enclosing use of the macro. */
#define UNIQUE_NAME() CONCATENATE(unique_, __COUNTER__)

/* MIN, MAX and COMPARE evaluate each argument once, and compare in the arguments' common type. */
#define WITH_OPERANDS(operation, a, b, left, right)                                                \
    ({                                                                                             \
        __typeof__(1 ? (a) : (b)) left = (a), right = (b);                                         \
        operation(left, right);                                                                    \
    })
#define MIN_(a, b) (a < b ? a : b)
#define MAX_(a, b) (a > b ? a : b)
#define COMPARE_(a, b) ((a > b) - (a < b))

#undef MIN
#undef MAX
#define MIN(a, b) WITH_OPERANDS(MIN_, a, b, UNIQUE_NAME(), UNIQUE_NAME())
#define MAX(a, b) WITH_OPERANDS(MAX_, a, b, UNIQUE_NAME(), UNIQUE_NAME())
#define COMPARE(a, b) WITH_OPERANDS(COMPARE_, a, b, UNIQUE_NAME(), UNIQUE_NAME())

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Returns -errno after a failed call, or -EIO if the call left errno at zero. */
static inline int negative_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
}

/* UNIT must not be zero. */
static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
