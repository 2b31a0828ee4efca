/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All of the collector's state. A thread serves each recording, and the first thread reads the
 * notices and the sideband. Each holds the one mutex except while it waits. */
#pragma once

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "common/perf/ring.h"
#include "daemon/collector/program.h"
#include "daemon/shared/bpf-ring.h"
#include "daemon/shared/collector-protocol.h"

typedef struct EventSet EventSet;

/* A cgroup in which a recording has timers. Its id is zero for the whole machine. */
typedef struct WatchedCgroup {
    uint64_t id;
    EventSet *timers;
} WatchedCgroup;

typedef struct Recording {
    uint32_t id; /* zero until COLLECT_OPEN */
    CollectorClient client;
    int socket;
    int wake_fd; /* tells its sampler to ask for sideband */
    bool is_system_wide, is_started, awaits_exec, records_off_cpu;
    uint32_t threads[LIMIT_THREADS];
    Plan *timer_plan;

    VECTOR(WatchedCgroup) cgroups; /* none is inside another */
    int failure;                   /* of the last attempt to follow a member */

    EventSet *sideband_events;
    EventSet *old_sideband_events; /* replaced, but with records left to read */

    uint64_t ring_bytes, emulator_ring_bytes;
    VECTOR(int) emulator_rings; /* by CPU; each is closed once the sampler has it */

    Buffer sideband;
    Map seen_files;
    bool is_woken, has_urgent_sideband;
    uint64_t gaps, lost_sideband, throttles;
} Recording;

/* Each CPU has one ring for all sideband, and a doorbell; see sideband-rings.h. */
typedef struct CpuRings {
    int sideband_fd, doorbell_fd;
    Ring sideband, doorbell; /* mapped once an event needs them */
} CpuRings;

typedef struct CollectorState {
    pthread_mutex_t mutex;
    BpfProgram program;
    int epoll_fd;
    int cgroup_root_fd; /* negative without a hierarchy of version 2 */
    IdVector present_cpus;

    Map recordings; /* by id */
    uint32_t last_recording_id;
    unsigned n_off_cpu_recordings;
    uint64_t waits_reported_at;

    LIST_HEAD(, EventSet) event_sets;
    Map sets_by_event_id;
    uint32_t last_set_id;
    uint64_t timer_capacity;   /* how many events all timer sets together may have on each CPU */
    EventSet *member_sideband; /* of all recordings of processes; NULL while there is none */
    bool has_old_sideband;

    BpfRing notices;
    uint64_t lost_notices;
    Map routes;         /* by pid: the ids of its recordings */
    IdVector exited[2]; /* pids whose routes are about to go: the newer and the older */

    VECTOR(CpuRings) cpus; /* by number */
    uint64_t last_mapping_time;
    bool is_muted;
} CollectorState;

/* Wakes the recording's sampler, which then asks for its sideband. */
static inline void recording_wake(Recording *recording)
{
    if (!TAKE_VALUE(recording->is_woken, true))
        eventfd_write(recording->wake_fd, 1);
}
