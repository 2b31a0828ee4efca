/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The perf events of one recording. */
#pragma once

#include <poll.h>

#include "daemon/sampler/channels.h"
#include "daemon/sampler/target.h"

typedef struct Events {
    const Job *job;
    const Plan *plan;
    IdVector possible, present, online; /* at the start */
    Channels channels;
    OpenEvents open; /* those of a CPU that went offline stay, closed, with their last reading */
    PerfLayout layouts[LIMIT_EVENTS], sideband_layout;
    uint64_t varied_period, varied_time; /* see triggers_vary() */

    VECTOR(struct pollfd) families; /* one event for each task that we attached to */
    Map by_id;                      /* positions in `open`, from 1 */
} Events;

/* The job's plan must be settled. */
int events_init(Events *events, const Job *job, Error *error);

/* These leave their events disabled, and nothing open if they fail. CGROUP_FD may be -1. */
int events_open_cpus(Events *events, int cgroup_fd);
int events_open_task(Events *events, const Target *target, pid_t tid);

/* Takes over one that profd has opened. */
int events_adopt(Events *events, const OpenEvent *event);

/* Closes those opened since events->open.n was MARK. */
void events_close_since(Events *events, size_t mark);

/* Closes those that die when this CPU goes offline. */
void events_retire_cpu(Events *events, uint32_t cpu);

/* Enables those that are not yet. */
int events_enable(Events *events);
void events_disable(Events *events);

/* The event that wrote a record, or NULL. */
const OpenEvent *events_find(const Events *events, uint64_t id);

/* Brings each event's `last` up to date. */
void events_read(Events *events);

/* Of the last readings with this role; of planned ones, those in the set PLANNED. */
Reading events_sum(const Events *events, EventRole role, uint64_t planned);

/* For how long they have run, by the last readings. */
uint64_t events_time(const Events *events);

/* Whether the attached tasks and all their descendants are gone. */
bool events_hung_up(Events *events);
