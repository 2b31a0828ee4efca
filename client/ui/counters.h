/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A counter set's figures, for people and for scripts. */
#pragma once

#include <stdio.h>

#include "client/analysis/counter-set.h"

/* RUNS is how many the figures are the means of. */
void counters_print(FILE *stream, const CounterSet *set, size_t runs);

/* One interval's, which began at SINCE_USEC. Titles come with the first. */
void counters_print_interval(FILE *stream, const CounterSet *set, uint64_t since_usec);

/* Sets "counters" and the times in JSON. The figures cover the time from SINCE_USEC on. */
void counters_to_json(json_object *json, const CounterSet *set, uint64_t since_usec, size_t runs);
