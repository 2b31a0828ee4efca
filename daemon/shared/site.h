/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens the events of a plan (plan.h) at one site. A site is what perf_event_open() attaches to: a
 * task, a cgroup or all tasks, on one CPU or on any. */
#pragma once

#include "common/recording/rows.h"
#include "daemon/shared/plan.h"

typedef struct Site {
    enum {
        SITE_TASK,   /* `target` is a tid, or zero for the caller */
        SITE_CGROUP, /* `target` is the cgroup's descriptor */
        SITE_CPU,
    } kind;
    int target;
    int cpu; /* may be ALL_CPUS for a task */
    bool waits_for_exec;
    bool is_one_thread; /* the threads and processes that it starts do not inherit the events */
} Site;

/* An event's counts, as read() returns them. */
typedef struct Reading {
    uint64_t value, enabled, running, lost;
} Reading;

typedef struct OpenEvent {
    int fd;
    EventRole role;
    uint32_t index; /* in the plan, for ROLE_PLANNED */
    int cpu;
    bool needs_enabling;
    Reading last, skipped; /* outside of the recording's pauses, and in them */
} OpenEvent;

typedef VECTOR(OpenEvent) OpenEvents;

/* Closes and removes the events from index MARK on. */
void open_events_truncate(OpenEvents *events, size_t mark);
void open_events_done(OpenEvents *events);

/* Each site_open_*() function appends the events that it opens to OUT, even if it then fails. The
 * events do not count yet. */
int site_open_role(const Plan *plan, const Site *site, EventRole role, OpenEvents *out);
/* Opens, as one group, those events in the set MEMBERS that the site's kind of core has. */
int site_open_group(const Plan *plan, const Site *site, uint64_t members, OpenEvents *out);
int site_open_planned(const Plan *plan, const Site *site, OpenEvents *out);
/* Opens all the events that a system-wide recording needs on one CPU without the collector.
 * CGROUP_FD may be -1. */
int site_open_cpu(const Plan *plan, int cgroup_fd, uint32_t cpu, OpenEvents *out);
