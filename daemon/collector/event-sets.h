/* Perf events on each CPU for one cgroup, which recordings share: either timers, which run the BPF
 * program, or sideband. */
#pragma once

#include "daemon/collector/collector.h"

typedef struct SharedEvent {
    OpenEvent event;
    int link; /* of a timer to the program */
    uint64_t id;
} SharedEvent;

struct EventSet {
    uint32_t id;
    bool is_sideband, has_doorbell;
    bool is_wide; /* it is sideband, and its users take all of that */
    uint64_t cgroup_id;
    VECTOR(Recording *) users;

    /* Private. */
    int cgroup_fd;
    Plan *plan;
    Buffer key; /* equal for sets of equal events */
    VECTOR(SharedEvent) events;
    LIST_ENTRY(EventSet) link;
};

/* Both add RECORDING to a set, which they open if there is none; sideband for members always.
 * CGROUP_FD is -1 for the machine. -E2BIG: the account's timers on this cgroup would exceed
 * LIMIT_SHARED_RATE.
 * -EDQUOT: they would take more than half of the events that other accounts have left. */
int timers_acquire(Collector *collector, Recording *recording, uint64_t cgroup_id, int cgroup_fd,
                   EventSet **ret);
int sideband_acquire(Collector *collector, Recording *recording, uint64_t cgroup_id, int cgroup_fd,
                     EventSet **ret);

/* Works out `timer_capacity`. */
void timers_init(Collector *collector);

/* Takes NULL. */
void event_set_release(Collector *collector, EventSet *set, const Recording *recording);

/* For a CPU that has come or gone. */
void event_sets_reopen_cpu(Collector *collector, uint32_t cpu);

/* Gives the clocks of a timer set another period on this CPU. */
void timers_vary(Collector *collector, uint32_t id, uint32_t cpu);

/* Adds up the readings of the event at INDEX in the plan. */
void timers_read(const EventSet *set, uint32_t index, Reading *sum);

/* The records that this CPU's ring has dropped of the set since the last call. */
uint64_t sideband_take_lost(EventSet *set, uint32_t cpu);
