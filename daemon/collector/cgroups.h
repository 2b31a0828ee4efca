/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps a recording's perf events on the cgroups where its tasks (its members) are. No process is
 * ever moved.
 *
 * Timers (sampling events) cause interrupts, so each recording has them only where it needs them.
 * Sideband events, which report mappings and task names, are different: at each mmap of any task,
 * the kernel goes through those of every cgroup. So all recordings of processes share one set of
 * them, on a cgroup that contains all their members. */
#pragma once

#include "daemon/collector/collector.h"

/* Makes sure that the recording has events on this cgroup, or on one that contains it. Where the
 * kernel cannot profile cgroups, that is the whole machine. */
int cgroups_follow(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id);

/* Opens the events of a system-wide recording. CGROUP_FD is -1 for the whole machine. */
int cgroups_watch(CollectorState *collector, CollectedRecording *recording, int cgroup_fd);

/* Closes the sideband events that wider ones have replaced, once their records have been read. */
void cgroups_release_old_sideband(CollectorState *collector);

void cgroups_release(CollectorState *collector, CollectedRecording *recording);

/* Finds a cgroup's id, and its depth below the root. */
int cgroup_identify(int fd, uint64_t *ret_id, uint32_t *ret_level);
