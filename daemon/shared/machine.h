/* What this machine offers. Nothing here changes it. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/parse.h"
#include "common/event.h"

/* WHICH is "online" or "possible". */
int machine_cpus(const char *which, IdVector *ret);

/* Returns -1 for one that cannot be read. */
long machine_sysctl(const char *path_in_proc_sys);

/* Returns the descriptor, which closes on exec. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Whether EVENT can be sampled on every one of CPUS. The error says why not. */
int machine_probe_event(const EventSpec *event, const IdVector *cpus, Error *error);

/* Cycles, or else cpu-clock. */
int machine_default_event(const IdVector *cpus, EventSpec *ret, Error *error);
