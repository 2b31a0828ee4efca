/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event set is one cgroup's perf events on every CPU, which recordings share. A timer set has
 * the sampling events (timers) that run the BPF program. A sideband set has the events that report
 * mappings and task names. */
#pragma once

#include "daemon/collector/collector.h"

typedef struct SharedEvent {
    OpenEvent event;
    int link; /* attaches the BPF program to a timer */
    uint64_t id;
} SharedEvent;

struct EventSet {
    uint32_t id;
    bool is_sideband, has_doorbell;
    bool is_system_wide; /* a sideband set whose users take the records of every task */
    uint64_t cgroup_id;
    VECTOR(CollectedRecording *) users;

    /* Private. */
    int cgroup_fd;
    Plan *plan;
    Buffer key; /* timer sets with the same key have the same events */
    VECTOR(SharedEvent) events;
    LIST_ENTRY(EventSet) link;
};

/* Adds RECORDING to the cgroup's timer set for its events, which is opened if there is none.
 * CGROUP_FD is -1 for the whole machine.
 *
 * Returns -E2BIG if the account's timers on this cgroup would exceed LIMIT_SHARED_RATE, and -EDQUOT
 * if the account would hold over half of the events that other accounts have left. An account is
 * the uid that a recording is charged to. */
int timers_acquire(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id,
                   int cgroup_fd, EventSet **ret);

/* Adds RECORDING to a sideband set on the cgroup. A system-wide recording shares one that exists.
 * Any other recording gets a new one; cgroups.c decides which recordings share it. */
int sideband_acquire(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id,
                     int cgroup_fd, EventSet **ret);

/* Sets the collector's `timer_capacity` from its limit on descriptors. */
void timers_init(CollectorState *collector);

/* Removes RECORDING from SET, which may be NULL. A set is closed when its last user leaves. */
void event_set_release(CollectorState *collector, EventSet *set,
                       const CollectedRecording *recording);

/* Opens every set's events again on a CPU that has gone offline or come online. */
void event_sets_reopen_cpu(CollectorState *collector, uint32_t cpu);

/* Gives the clocks of a timer set another period on this CPU. */
void timers_vary(CollectorState *collector, uint32_t id, uint32_t cpu);

/* Adds each CPU's reading of the event at INDEX in the plan to SUM. */
void timers_read(const EventSet *set, uint32_t index, Reading *sum);

/* Returns how many of the set's records this CPU's ring has dropped since the last call. */
uint64_t sideband_take_lost(EventSet *set, uint32_t cpu);
