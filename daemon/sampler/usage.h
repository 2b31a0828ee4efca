/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Measures how much CPU time a recording's scope has used, by the kernel scheduler's own
 * accounting. */
#pragma once

#include "common/base/vector.h"
#include "daemon/shared/plan.h"

typedef struct CpuTime {
    uint64_t busy_nsec, idle_nsec;
} CpuTime;

typedef struct Usage {
    CpuTime total;  /* since the first update */
    bool has_ended; /* the scope's cgroup has been removed */
    bool is_paused; /* the next update's time is left out of the total */

    /* Private. */
    const Plan *plan;
    int cpu_stat_fd;
    bool has_begun;
    CpuTime measured, skipped; /* with the pauses, and in them */
    uint64_t first_nsec;
    uint64_t last_time, online_nsec;
    VECTOR(uint64_t) last_idle; /* by CPU: 1 + its idle ticks, or zero while it is offline */
} Usage;

/* CPU_STAT_FD is the cpu.stat of the scope's cgroup, or -1. */
void usage_init(Usage *usage, const Plan *plan, int cpu_stat_fd);

/* Whether the scheduler does not account for the scope, so that the running time of the perf events
 * must be used instead. */
bool usage_goes_by_events(const Usage *usage);

/* EVENT_NSEC is how long the scope's perf events have run. The first call sets the baseline. */
void usage_update(Usage *usage, uint64_t event_nsec);

/* Divides a running count, MEASURED, into its TOTAL outside of pauses and what was SKIPPED in them.
 */
void update_total(uint64_t measured, bool is_paused, uint64_t *total, uint64_t *skipped);

/* Returns WHOLE * PART / TOTAL, but no more than WHOLE. */
uint64_t share_of(uint64_t whole, uint64_t part, uint64_t total);
