/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How much CPU time a recording's scope has used, by the scheduler's own accounts. */
#pragma once

#include "common/base/vector.h"
#include "daemon/shared/plan.h"

typedef struct CpuTime {
    uint64_t busy_nsec, idle_nsec;
} CpuTime;

typedef struct Usage {
    CpuTime total;  /* since the first update */
    bool has_ended; /* its cgroup has been removed */

    /* Private. */
    const Plan *plan;
    int cpu_stat_fd;
    bool has_begun;
    uint64_t first_nsec;
    uint64_t last_time, online_nsec;
    VECTOR(uint64_t) last_idle; /* by CPU, in ticks plus 1; zero while it is offline */
} Usage;

/* CPU_STAT_FD is the cgroup's, or -1. */
void usage_init(Usage *usage, const Plan *plan, int cpu_stat_fd);

/* Whether the scheduler has no account of the scope, so that its events' time must stand in. */
bool usage_goes_by_events(const Usage *usage);

/* EVENT_NSEC is for how long the scope's events have run. The first call sets the start. */
void usage_update(Usage *usage, uint64_t event_nsec);

/* WHOLE times PART over TOTAL, and no more than WHOLE. */
uint64_t share_of(uint64_t whole, uint64_t part, uint64_t total);
