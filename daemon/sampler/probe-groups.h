/* Whether a group of events gets its hardware counters.
 *
 * The kernel refuses a group that is larger than the PMU. It accepts one that is larger than what
 * the NMI watchdog and pinned events leave, and then never runs it. So we try each on ourselves. */
#pragma once

#include "daemon/shared/plan.h"

typedef enum Fit {
    FIT_RUNS,
    FIT_STARVES, /* for now */
    FIT_TOO_LARGE,
} Fit;

/* Unless it runs, *RET_REASON says why not and has a grouping that does. */
Fit probe_group_fit(const Plan *plan, uint64_t members, char **ret_reason);
