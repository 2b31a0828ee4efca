/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Functions return a negative errno. Where that alone cannot name the cause, they also fill in an
 * Error, whose message the top level of the program shows once. */
#pragma once

#include "common/base/macro.h"

typedef struct Error {
    char message[1024];
} Error;

void error_format(Error *error, const char *format, ...) _printf_(2, 3);

/* Formats the message of ERROR, and evaluates to CODE, a negative errno. %m in the format stands
 * for CODE. */
#define error_set(error, code, ...)                                                                \
    ({                                                                                             \
        int code_ = (code);                                                                        \
        errno = -code_;                                                                            \
        error_format(error, __VA_ARGS__);                                                          \
        code_;                                                                                     \
    })

#define error_set_errno(error, ...) error_set(error, negative_errno(), __VA_ARGS__)
