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

/* Disabled. One of FREQUENCY and PERIOD is zero. */
struct perf_event_attr machine_event_attr(const EventSpec *event, uint64_t frequency,
                                          uint64_t period);
void machine_ask_for_branches(struct perf_event_attr *attr);

/* Whether the kernel opens it on every one of CPUS. */
int machine_probe(const struct perf_event_attr *attr, const IdVector *cpus);

/* Whether EVENT can be sampled on every one of CPUS. The error says why not. */
int machine_probe_event(const EventSpec *event, const IdVector *cpus, Error *error);

/* Cycles, or else cpu-clock. */
int machine_default_event(const IdVector *cpus, EventSpec *ret, Error *error);
