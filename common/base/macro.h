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

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* The code to return after a failed call: negative even if the call left errno at zero. */
static inline int negative_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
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
