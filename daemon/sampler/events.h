/* The perf events of one recording, and their rings.
 *
 * Each CPU has a ring for samples and one for sideband (fork, exec, mmap, exit). Both wake us only
 * as they fill up. But a binary must be opened before it is deleted, so a third ring, the doorbell,
 * wakes us at any mmap (and, unavoidably, fork or exit). Each such wake-up costs the target an
 * interrupt, so while mappings keep coming we mute the doorbell and poll.
 *
 * For emulated branch stacks there is a fourth ring, which the tracer reads; see triggers.h.
 */
#pragma once

#include <poll.h>

#include "common/base/map.h"
#include "common/base/vector.h"
#include "common/pipeline/decode.h"
#include "daemon/shared/control.h"
#include "daemon/shared/ring.h"

typedef struct Channel {
    Ring ring;
    int fd; /* an idle event of our own holds the ring, so it outlives any target */
    uint32_t cpu;
    bool is_sideband;
    uint64_t witness_id; /* of the cgroup's sideband event */
} Channel;

typedef VECTOR(Channel) ChannelVector;

typedef enum EventRole {
    EVENT_SAMPLES,
    EVENT_SIDEBAND,
    EVENT_WITNESS, /* sideband of the whole cgroup, which no exec detaches */
    EVENT_DOORBELL,
    EVENT_TRIGGER,
    EVENT_ANCHOR,
} EventRole;

typedef struct OpenEvent {
    int fd;
    EventRole role;
    bool waits_for_exec;
} OpenEvent;

typedef struct Events {
    ChannelVector channels, doorbells, triggers;
    VECTOR(OpenEvent) open;
    VECTOR(struct pollfd) families; /* one event for each task that we attached to */
    struct perf_event_attr sample_attr, sideband_attr, trigger_attr;
    PerfLayout sample_layout, sideband_layout;
    int online_fd;
    uint64_t online_hash;
    uint64_t varied_period, varied_time; /* see triggers_vary() */
    bool launch;
    bool has_cgroup;
} Events;

typedef struct EventCounts {
    uint64_t value;        /* of the sampled event */
    uint64_t sampled_nsec; /* for how long it was counting */
    uint64_t task_nsec;    /* CPU time of the attached tasks */
    uint64_t lost_samples, lost_sideband, lost_triggers;
} EventCounts;

/* Maps the rings. Settles the job's event and frequency by what the machine can do. */
int events_init(Events *events, SamplerJob *job, Error *error);

/* Both open their events disabled, and leave nothing open if they fail. A cgroup comes first: tasks
 * then supply only sideband. */
int events_open_cgroup(Events *events, int cgroup_fd);
int events_open_task(Events *events, pid_t tid);

/* Closes those opened since events->open.n was MARK. */
void events_close_since(Events *events, size_t mark);

int events_enable(Events *events);
void events_disable(Events *events);

/* Since they were last muted. */
bool events_doorbell_rang(Events *events);
void events_mute_doorbells(Events *events, bool muted);

EventCounts events_count(const Events *events);

/* Whether other CPUs are online than at the start. */
bool events_cpus_changed(const Events *events);

/* Whether the attached tasks and all their descendants are gone. */
bool events_hung_up(Events *events);
