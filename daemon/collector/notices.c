/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/notices.h"

#include <sched.h>
#include <signal.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/collector/cgroups.h"
#include "daemon/collector/event-sets.h"
#include "daemon/shared/machine.h"

/* A notice is written within a microsecond, unless its CPU is taken away meanwhile. */
#define WAITS_FOR_WRITER 100

typedef struct Route {
    IdVector recordings;
    bool has_exited;
} Route;

static void remove_route(CollectorState *collector, uint32_t pid)
{
    _cleanup_free_ Route *route = map_get_pointer(&collector->routes, pid);

    if (route)
        vector_free(&route->recordings);
    map_remove(&collector->routes, pid);
}

static void take_process(CollectorState *collector, const Notice *notice,
                         const uint32_t *memberships, size_t n)
{
    Route *route = NEW(Route);

    for (size_t i = 0; i < n; i++) {
        CollectedRecording *recording =
            map_get_pointer(&collector->recordings, MEMBERSHIP_ID(memberships[i]));
        if (!recording || recording->is_system_wide || recording->timer_plan->counts)
            continue;

        VECTOR_PUSH(&route->recordings, recording->id);
        int r = notice->cgroup_id ? cgroups_follow(collector, recording, notice->cgroup_id) : 0;
        if (r < 0 && recording->failure == 0) {
            if (recording->is_started && !collector_error_is_limit(r))
                log_warning("a recording of uid %u cannot follow process %u to its new cgroup: %s",
                            recording->client.account, notice->pid, strerror(-r));
            recording->failure = r;
            recording_wake(recording);
        }
    }

    remove_route(collector, notice->pid);
    if (route->recordings.n > 0)
        map_put_pointer(&collector->routes, notice->pid, route);
    else
        free(route);
}

static void take_exit(CollectorState *collector, uint32_t pid)
{
    Route *route = map_get_pointer(&collector->routes, pid);

    if (route) {
        route->has_exited = true;
        VECTOR_PUSH(&collector->exited[0], pid);
    }
}

/* Samplers have each process join again when they find a gap, which restores its route. */
static void notice_loss(CollectorState *collector)
{
    uint64_t lost = __atomic_load_n(&collector->program.globals->lost_notices, __ATOMIC_RELAXED);

    if (TAKE_VALUE(collector->lost_notices, lost) == lost)
        return;

    MAP_FOREACH(entry, &collector->recordings)
        ((CollectedRecording *)map_pointer(entry->value))->gaps++;
    MAP_FOREACH(entry, &collector->routes)
        if (kill((pid_t)entry->key, 0) < 0 && errno == ESRCH)
            take_exit(collector, (uint32_t)entry->key);
}

static const Notice *next_notice(BpfRing *ring, size_t *ret_size)
{
    for (int i = 0; i < WAITS_FOR_WRITER && bpf_ring_unread_bytes(ring) > 0; i++) {
        const Notice *notice = bpf_ring_peek(ring, ret_size);

        if (notice)
            return notice;
        sched_yield();
    }
    return NULL;
}

void notices_take(CollectorState *collector)
{
    _cleanup_(map_free) Map changed_cpus = {};
    size_t size;

    for (const Notice *notice; (notice = next_notice(&collector->notices, &size));
         bpf_ring_advance(&collector->notices)) {
        if (notice->type == NOTICE_PROCESS)
            take_process(collector, notice, (const uint32_t *)(notice + 1),
                         (size - sizeof *notice) / sizeof(uint32_t));
        else if (notice->type == NOTICE_EXIT)
            take_exit(collector, notice->pid);
        else if (notice->type == NOTICE_TIMER)
            timers_vary(collector, notice->timer, notice->cpu);
        else if (notice->type == NOTICE_INTERPRETER)
            collector->last_mapping_time = monotonic_nsec();
        else
            map_put(&changed_cpus, notice->cpu, true);
    }
    bpf_ring_release(&collector->notices);
    notice_loss(collector);

    if (changed_cpus.n > 0) {
        collector->present_cpus.n = 0;
        machine_cpus("present", &collector->present_cpus);
    }
    MAP_FOREACH(entry, &changed_cpus)
        event_sets_reopen_cpu(collector, (uint32_t)entry->key);
}

const IdVector *notices_route_of(const CollectorState *collector, uint32_t pid)
{
    const Route *route = map_get_pointer(&collector->routes, pid);

    return route ? &route->recordings : NULL;
}

void notices_expire_routes(CollectorState *collector)
{
    VECTOR_FOREACH(pid, &collector->exited[1]) {
        const Route *route = map_get_pointer(&collector->routes, *pid);

        if (route && route->has_exited)
            remove_route(collector, *pid);
    }

    IdVector emptied = collector->exited[1];
    emptied.n = 0;
    collector->exited[1] = TAKE_VALUE(collector->exited[0], emptied);
}
