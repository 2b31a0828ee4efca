/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parsers of numbers, sizes and lists as people and the kernel write them. Each returns -EINVAL for
 * malformed text and -ERANGE for a value that is too large. */
#pragma once

#include <stdlib.h>

#include "common/base/vector.h"

/* Parses a decimal number, with optional spaces around it. */
int parse_unsigned(const char *text, uint64_t max, uint64_t *ret);

/* Parses a size such as "4096", "64K" or "1.5 GiB". Units are powers of 1024. */
int parse_size(const char *text, uint64_t *ret);

/* Parses digits with an optional fraction, and advances *TEXT past them and any spaces that
 * follow. */
int parse_decimal_prefix(const char **text, double *ret);

#define CPU_NUMBER_MAX 8191

/* Parses a list such as "0-3,8,10-11", given in any order, into CPUS in ascending order. */
int parse_cpu_list(const char *text, IdVector *cpus);
bool cpu_list_has(const IdVector *cpus, uint32_t cpu);

const char *skip_spaces(const char *text);

/* Returns the environment variable's value, or NULL if it is unset or empty. */
static inline const char *getenv_nonempty(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}
