/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The state of profd-collector, the process that loads the BPF program and owns the perf events
 * that recordings share. A thread serves each recording. The main thread reads the BPF program's
 * notices and the sideband (the kernel's records of mappings and task names). Each thread holds the
 * one mutex except while it waits. */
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

typedef struct CollectedRecording {
    uint32_t id; /* zero until COLLECT_OPEN */
    CollectorClient client;
    int socket;
    int wake_fd; /* tells its sampler to ask for sideband */
    bool is_system_wide, is_started, awaits_exec;
    bool holds_hooks[N_HOOK_SETS];
    uint32_t threads[LIMIT_THREADS];
    Plan *timer_plan;

    VECTOR(WatchedCgroup) cgroups; /* none of them contains another */
    int failure; /* the error of the last attempt to follow a member to a cgroup */

    EventSet *sideband_events;
    EventSet *old_sideband_events; /* replaced, but with records left to read */

    uint64_t ring_bytes, emulator_ring_bytes;
    VECTOR(int) emulator_rings; /* by CPU; each is closed once the sampler has it */

    Buffer sideband;
    Map seen_files; /* hashes of the installed files that it has mapped */
    bool is_woken, has_urgent_sideband, has_deferred_sideband;
    uint64_t gaps, lost_sideband, throttles;
} CollectedRecording;

/* Each CPU has one ring for all sideband, and a doorbell; see sideband-rings.h. */
typedef struct CpuRings {
    int sideband_fd, doorbell_fd;
    Ring sideband, doorbell; /* mapped when an event first needs them */
} CpuRings;

typedef struct CollectorState {
    pthread_mutex_t mutex;
    BpfProgram program;
    int epoll_fd;
    int cgroup_root_fd; /* negative if there is no cgroup v2 hierarchy */
    IdVector present_cpus;

    Map recordings; /* by id */
    uint32_t last_recording_id;
    uint64_t accepted_at; /* when the last client came */
    uint64_t off_cpu_reported_at;

    LIST_HEAD(, EventSet) event_sets;
    Map sets_by_event_id;
    uint32_t last_set_id;
    uint64_t timer_capacity;   /* how many events all timer sets together may have on each CPU */
    EventSet *member_sideband; /* shared by all recordings of processes; NULL if none */
    bool has_old_sideband;

    BpfRing notices;
    uint64_t lost_notices;
    Map routes;         /* by pid: the ids of the recordings that the process is in */
    IdVector exited[2]; /* pids whose routes are about to go: the newer and the older */

    Map runtimes; /* see runtimes.h */

    VECTOR(CpuRings) cpus; /* by CPU number */
    uint64_t last_mapping_time;
    bool has_deferred_sideband; /* of any recording */
    uint64_t deferred_until;
    bool is_muted;
} CollectorState;

/* Wakes the recording's sampler, which then asks for its sideband. */
static inline void recording_wake(CollectedRecording *recording)
{
    if (!TAKE_VALUE(recording->is_woken, true))
        eventfd_write(recording->wake_fd, 1);
}
