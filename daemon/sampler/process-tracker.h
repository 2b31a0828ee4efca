/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps track of the processes in a system-wide scope.
 *
 * Most of a machine's processes sleep. So one that started before the recording is read from /proc
 * only when it first shows up, and one that has been quiet for long is forgotten again.
 *
 * Samples from profd-collector carry their uid. Other samples and all mappings do not, so the uid
 * is read from /proc slightly later. A process that is gone by then keeps the uid that it last had,
 * or else its parent's; but not root's across an exec, since that is how work is started for other
 * users. */
#pragma once

#include "common/stream/sanitizer.h"
#include "daemon/sampler/cgroup-ids.h"

typedef struct ProcessTracker {
    Sanitizer *sanitizer;
    CgroupIds cgroups;
    bool sees_all_pids; /* if false, pid 0 is also any task outside our PID namespace */

    uint64_t last_miss; /* the time of the last sample whose uid we read too late */

    /* By pid: 1 + the uid of a sample that is about to be processed. It saves reading /proc, which
     * for a brief process would come too late. */
    Map upcoming_uids;

    /* Private. */
    Map processes; /* by pid */
} ProcessTracker;

/* Passes on what the recorder needs of a sideband (fork, exec, mmap or exit) record. */
void process_tracker_observe(ProcessTracker *tracker, const PerfRecord *record);

/* Returns how much of the sample may be passed on. Reads its process from /proc if need be, and
 * sets the sanitizer's origin (uid and cgroup). UID may be UID_UNKNOWN. */
Visibility process_tracker_judge(ProcessTracker *tracker, const PerfRecord *record, uint32_t uid);

/* Call this when sideband records may have been lost. Each process is then synthesized from /proc
 * again when it next shows up. */
void process_tracker_note_gap(ProcessTracker *tracker);

void process_tracker_sweep(ProcessTracker *tracker, uint64_t now);
