/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whether a group of events gets its hardware counters.
 *
 * The kernel refuses a group that is larger than the PMU. It accepts one that is larger than what
 * the NMI watchdog and pinned events leave, and then never runs it. So we try each on ourselves. */
#pragma once

#include "daemon/shared/plan.h"

typedef enum GroupSchedule {
    GROUP_RUNS,
    GROUP_STARVES, /* for now */
    GROUP_TOO_LARGE,
} GroupSchedule;

/* Unless it runs, *RET_REASON says why not and has a grouping that does. */
GroupSchedule probe_group_schedule(const Plan *plan, uint64_t members, char **ret_reason);
