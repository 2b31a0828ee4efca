/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps track of the processes in a system-wide scope.
 *
 * Most of a machine's processes sleep. So one that started before the recording is read from /proc
 * only when it first shows up, and one that has been quiet for long is forgotten again.
 *
 * The collector's samples have their uid. Other samples and all mappings have none, and it is read
 * from /proc a moment later. A process that is gone by then keeps the uid that it last had, or else
 * its parent's; but not root's across an exec, which is how work is started for other users. */
#pragma once

#include "common/stream/sanitizer.h"
#include "daemon/sampler/cgroup-ids.h"

typedef struct ProcessTracker {
    Sanitizer *sanitizer;
    CgroupIds cgroups;
    bool sees_all_pids; /* or else pid 0 is also any task outside of our namespace */

    uint64_t last_miss; /* the time of the last sample whose user we were too late for */

    /* By pid, the uid plus 1 of a sample that is soon to come. It spares a look in /proc, which
     * for a brief process comes too late. */
    Map upcoming_uids;

    /* Private. */
    Map processes; /* by pid */
} ProcessTracker;

/* Passes on what the recorder needs of a sideband record. */
void process_tracker_observe(ProcessTracker *tracker, const PerfRecord *record);

/* Reads the sample's process from /proc if need be, and sets the sanitizer's origin. UID may be
 * UID_UNKNOWN. */
Visibility process_tracker_judge(ProcessTracker *tracker, const PerfRecord *record, uint32_t uid);

/* For when sideband may have been lost: each process is described again when it next shows up. */
void process_tracker_note_gap(ProcessTracker *tracker);

void process_tracker_sweep(ProcessTracker *tracker, uint64_t now);
