/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints the values of a counter set, as text or JSON. */
#pragma once

#include <stdio.h>

#include "client/analysis/counter-set.h"

/* RUNS is the number of runs that the values are averaged over. */
void counters_print(FILE *stream, const CounterSet *set, size_t runs);

/* Prints the values of the interval that began at SINCE_USEC. Only the first interval gets column
 * titles. */
void counters_print_interval(FILE *stream, const CounterSet *set, uint64_t since_usec);

/* Adds "counters" and "elapsedSeconds" to JSON. The values cover the time from SINCE_USEC on. */
void counters_to_json(json_object *json, const CounterSet *set, uint64_t since_usec, size_t runs);
