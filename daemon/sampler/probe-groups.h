/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Probes whether a group of events gets its hardware counters.
 *
 * The kernel refuses a group that is larger than the PMU. It accepts one that is larger than what
 * the NMI watchdog and pinned events leave, and then never runs it. So we try each group on our own
 * process. */
#pragma once

#include "daemon/shared/plan.h"

typedef enum GroupSchedule {
    GROUP_RUNS,
    GROUP_STARVES, /* it gets no counters at present */
    GROUP_TOO_LARGE,
} GroupSchedule;

/* Tries the group of events in the bit set MEMBERS. Unless the result is GROUP_RUNS, *RET_REASON
 * says why not, and suggests a grouping that does run. */
GroupSchedule probe_group_schedule(const Plan *plan, uint64_t members, char **ret_reason);
