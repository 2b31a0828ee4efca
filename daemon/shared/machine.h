/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this machine offers. Nothing here changes it. */
#pragma once

#include "daemon/shared/plan.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

/* WHICH is "online", "present" or "possible". */
int machine_cpus(const char *which, IdVector *ret);

/* Returns -1 for one that cannot be read. */
long machine_sysctl(const char *path_in_proc_sys);

/* Returns the descriptor, which closes on exec. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
              unsigned long flags);

/* Whether CAP_PERFMON is not enough to open events, as at Debian's perf_event_paranoid=3. */
bool machine_demands_sys_admin(void);

/* Whether the kernel opens the plan's event on each kind of core that has it and that is among the
 * online CPUs in use. Settles what the event leaves open: its precision, and how it names a PMU. */
int machine_probe_event(Plan *plan, size_t index);

/* Words a failure of that. Returns -EOPNOTSUPP, or -EPERM if no event at all can be opened. */
int machine_explain(const Plan *plan, size_t index, int code, Error *error);
