/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the stretches of a timeline in which CPUs were idle or were withheld, and what ran in them.
 */
#pragma once

#include "client/analysis/timeline.h"

/* The share of the CPUs that counts as all of them being busy. */
#define BUSY_SHARE 0.75
/* Tasks that want less than this of one CPU are waiting, rather than serial. */
#define WAITING_CPUS 0.5

/* Fills in `idle`, `starved` and `starved_usec`. FREQUENCY is that of the samples, or zero. */
void timeline_find_stretches(Timeline *timeline, uint64_t frequency);

/* Returns the wall time that the use of all CPUs would have saved of an idle stretch, and that
 * which the withheld CPUs would have saved of a starved one. */
uint64_t idle_stretch_waste(const Timeline *timeline, const Stretch *stretch);
uint64_t starved_stretch_waste(const Stretch *stretch);

/* Returns the number of the step that is most typical of this time range. If that step is brief,
 * returns its nearest ancestor that is not. Returns zero if there is none. */
uint32_t timeline_main_step(const Timeline *timeline, uint64_t start, uint64_t end);
