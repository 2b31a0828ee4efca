/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Queries what this machine and its kernel offer. Nothing here changes the machine. */
#pragma once

#include "daemon/shared/plan.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

/* WHICH is "online", "present" or "possible". */
int machine_cpus(const char *which, IdVector *ret);

/* Reads an integer sysctl. Returns -1 if it cannot be read. */
long machine_sysctl(const char *path_in_proc_sys);

/* Calls perf_event_open(), and returns the descriptor, which closes on exec. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
              unsigned long flags);

/* Whether CAP_PERFMON is not enough to open events, as at Debian's perf_event_paranoid=3. */
bool machine_demands_sys_admin(void);

/* Tests whether the kernel opens the plan's event at INDEX on each kind of core that has the event
 * and is among the online CPUs in use. Also fills in what the event leaves open: its precision, and
 * how it names a PMU. */
int machine_probe_event(Plan *plan, size_t index);

/* Sets ERROR to the message for a failure of machine_probe_event() with CODE. Returns -EOPNOTSUPP,
 * or -EPERM if no event at all can be opened. */
int machine_explain(const Plan *plan, size_t index, int code, Error *error);
