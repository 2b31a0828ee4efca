/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/sideband-rings.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/shared/machine.h"

#define RING_BYTES (512 * KIB)
#define WAKE_BYTES (RING_BYTES / 4)
/* The doorbells stay muted for this long after the last mapping. */
#define BUSY_NSEC (4 * NSEC_PER_MSEC)

static const Plan no_events;

/* An idle event of our own holds each ring, so that the ring outlives any cgroup. While one of them
 * exists, the kernel also keeps its scheduler hooks on, which saves each recording 20 ms. */
static int open_holder(uint32_t cpu, uint32_t wake_bytes)
{
    struct perf_event_attr attr = plan_role_attr(&no_events, ROLE_ANCHOR);

    attr.watermark = true;
    attr.wakeup_watermark = wake_bytes;
    return perf_open(&attr, 0, (int)cpu, -1, 0);
}

int sideband_init(CollectorState *collector)
{
    _cleanup_vector_ IdVector possible = {};

    int r = machine_cpus("possible", &possible);
    if (r < 0)
        return r;

    VECTOR_FOREACH(cpu, &possible) {
        CpuRings rings = { .sideband_fd = open_holder(*cpu, WAKE_BYTES),
                           .doorbell_fd = open_holder(*cpu, 1) };

        if (rings.sideband_fd < 0 || rings.doorbell_fd < 0)
            return MIN(rings.sideband_fd, rings.doorbell_fd);
        VECTOR_EXTEND(&collector->cpus, *cpu + 1);
        collector->cpus.items[*cpu] = rings;
    }
    return 0;
}

static int map_ring(const CollectorState *collector, Ring *ring, int fd, uint64_t bytes)
{
    int r = ring_map(ring, fd, MAX(bytes, (uint64_t)getpagesize()));
    if (r < 0)
        return r == -EPERM ? -ENOMEM : r;

    struct epoll_event watch = { .events = EPOLLIN };
    return epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &watch) < 0 ? negative_errno() : 0;
}

int sideband_connect(CollectorState *collector, const OpenEvent *event)
{
    CpuRings *rings = &collector->cpus.items[event->cpu];
    bool is_doorbell = event->role == ROLE_DOORBELL;
    Ring *ring = is_doorbell ? &rings->doorbell : &rings->sideband;
    int fd = is_doorbell ? rings->doorbell_fd : rings->sideband_fd;

    if (!ring->page) {
        int r = map_ring(collector, ring, fd, is_doorbell ? SIDEBAND_RECORD_MAX : RING_BYTES);
        if (r < 0)
            return r;
    }
    return ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, fd) < 0 ? negative_errno() : 0;
}

static bool has_doorbell_rung(CollectorState *collector)
{
    VECTOR_FOREACH(rings, &collector->cpus) {
        if (!rings->doorbell.page)
            continue;
        ring_snapshot(&rings->doorbell);
        if (rings->doorbell.head != rings->doorbell.tail)
            return true;
    }
    return false;
}

bool sideband_set_doorbells(CollectorState *collector)
{
    /* A doorbell can ring just before the sideband has the record. */
    bool is_busy = monotonic_nsec() < collector->last_mapping_time + BUSY_NSEC ||
                   (!collector->is_muted && has_doorbell_rung(collector));
    bool was_muted = TAKE_VALUE(collector->is_muted, is_busy);

    VECTOR_FOREACH(rings, &collector->cpus)
        if (is_busy != was_muted && rings->doorbell.page) {
            ring_discard(&rings->doorbell);
            ioctl(rings->doorbell_fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)is_busy);
        }

    /* One more short sleep finds the mappings that came just before the doorbells were unmuted. */
    return is_busy || was_muted;
}
