/* Keeps a recording's events on the cgroups where its members are. No process is ever moved. */
#pragma once

#include "daemon/collector/collector.h"

/* Sees to it that the recording has events on this cgroup, or on one that contains it. Where the
 * kernel cannot profile cgroups, that is the whole machine. */
int cgroups_follow(Collector *collector, Recording *recording, uint64_t cgroup_id);

/* For a system-wide recording. CGROUP_FD is -1 for the machine. */
int cgroups_watch(Collector *collector, Recording *recording, int cgroup_fd);

void cgroups_release(Collector *collector, Recording *recording);

/* Finds a cgroup's id, and its depth below the root. */
int cgroup_identify(int fd, uint64_t *ret_id, uint32_t *ret_level);
