/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The bytes of a perf.data, from a file or a pipe. */
#pragma once

#include <time.h>

#include "common/base/error.h"

/* A zeroed PerfInput is empty. */
typedef struct PerfInput {
    const void *data;
    size_t size;
    struct timespec written;
    struct timespec created; /* zero if the file system does not tell */
} PerfInput;

/* PATH may be "-" for standard input. Error messages do not include PATH. */
int perf_input_open(PerfInput *ret, const char *path, Error *error);
void perf_input_done(PerfInput *input);
