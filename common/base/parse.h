/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers, sizes and lists as people and the kernel write them. Each returns -EINVAL for text that
 * is not of its kind and -ERANGE for a value that is too large. */
#pragma once

#include "common/base/vector.h"

/* Decimal, with optional spaces around it. */
int parse_unsigned(const char *text, uint64_t max, uint64_t *ret);

/* "4096", "64K", "1.5 GiB". Units are powers of 1024. */
int parse_size(const char *text, uint64_t *ret);

/* Digits with an optional fraction. Advances *TEXT past them and the spaces that follow. */
int parse_decimal_prefix(const char **text, double *ret);

#define CPU_NUMBER_MAX 8191

/* "0-3,8,10-11", in any order. Fills CPUS, ascending. */
int parse_cpu_list(const char *text, IdVector *cpus);
bool cpu_list_has(const IdVector *cpus, uint32_t cpu);

const char *skip_spaces(const char *text);
