/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A timeline's load over time: the CPUs that were busy, the tasks that waited for one, and memory.
 */
#pragma once

#include "client/analysis/timeline.h"

/* These build the load while the profile is read. Their times count from 1970. */

void timeline_add_cpu_time(Timeline *timeline, uint64_t start, uint64_t end);

/* Adds the usage and the history of the recording's processes to their steps, and to the load.
 * STEP_OF_ROW is by the id of a process's row, and SPAN is the range that is selected. */
void timeline_add_usage(Timeline *timeline, const Recording *recording, const uint32_t *step_of_row,
                        Window span);

/* Call this once the timeline has its origin and its length. */
void timeline_finish_load(Timeline *timeline);

/* The rest are about the time from START to END, without any pause. */

uint64_t timeline_recorded_usec(const Timeline *timeline, uint64_t start, uint64_t end);

/* Returns the average number of busy CPUs. */
double timeline_busy(const Timeline *timeline, uint64_t start, uint64_t end);

/* Returns the average number of tasks that were runnable without a CPU. */
double timeline_queued(const Timeline *timeline, uint64_t start, uint64_t end);

/* Returns how many more CPUs those tasks would have kept busy. Tasks that only wait for each other,
 * with all CPUs busy, are not starved. */
double timeline_starved(const Timeline *timeline, uint64_t start, uint64_t end);

/* Returns the most memory that the steps had at once. */
uint64_t timeline_peak_memory(const Timeline *timeline, uint64_t start, uint64_t end);
