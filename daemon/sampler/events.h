/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The perf events that a sampler opens for its recording when it does not use profd-collector. The
 * plan (daemon/shared/plan.h) says which events those are. */
#pragma once

#include <poll.h>

#include "daemon/sampler/channels.h"
#include "daemon/sampler/target.h"

typedef struct Events {
    const Job *job;
    const Plan *plan;
    IdVector possible, present, online; /* the CPUs, as of the start */
    Channels channels;
    /* A CPU's events stay here when it goes offline, closed, with their last reading. */
    OpenEvents open;
    bool is_paused; /* what the events have counted is left out of their next reading */
    PerfLayout layouts[LIMIT_EVENTS], sideband_layout;
    uint64_t varied_period, varied_time; /* see triggers_vary() */

    VECTOR(struct pollfd) families; /* one event for each task that we attached to */
    Map by_id;                      /* by event id: 1 + its index in `open` */
} Events;

/* The job's plan must have been through probe_events(). */
int events_init(Events *events, const Job *job, Error *error);

/* These two leave the new events disabled, and leave none open if they fail. CGROUP_FD may be
 * -1. */
int events_open_cpus(Events *events, int cgroup_fd);
int events_open_task(Events *events, const Target *target, pid_t tid);

/* Takes over an event that profd has opened for us. */
int events_adopt(Events *events, const OpenEvent *event);

/* Closes the events that were opened since events->open.n was MARK. */
void events_close_since(Events *events, size_t mark);

/* Closes the events that die when CPU goes offline. */
void events_retire_cpu(Events *events, uint32_t cpu);

/* Enables the events that are not enabled yet. */
int events_enable(Events *events);
void events_disable(Events *events);

/* Returns the event with the ID that a record carries, or NULL. */
const OpenEvent *events_find(const Events *events, uint64_t id);

/* Reads each event into its `last`. */
void events_read(Events *events);

/* Sums the last readings of the events with ROLE. For ROLE_PLANNED, only the events in the bit set
 * PLANNED count. */
Reading events_sum(const Events *events, EventRole role, uint64_t planned);

/* Returns the total nanoseconds for which the events have been running, by their last readings. */
uint64_t events_time(const Events *events);

/* Whether the attached tasks and all their descendants are gone. */
bool events_hung_up(Events *events);
