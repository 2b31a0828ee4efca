/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/channels.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/shared/machine.h"

/* For a CPU that is offline at the start. Most never come. */
#define OFFLINE_SIDEBAND_BYTES (64 * KIB)
#define OFFLINE_TASK_SAMPLE_BYTES (512 * KIB)

static int add_channel(Channels *channels, const Job *job, EventRole role, uint32_t cpu,
                       uint64_t size)
{
    const Plan *plan = &job->plan;
    struct perf_event_attr attr = plan_role_attr(plan, ROLE_ANCHOR);
    Channel channel = { .role = role, .cpu = cpu, .size = MAX(size, (uint64_t)getpagesize()) };
    bool is_urgent = role == ROLE_DOORBELL || role == ROLE_TRIGGER;

    attr.watermark = true;
    attr.wakeup_watermark = is_urgent ? 1 : (uint32_t)(size / (plan->is_background ? 2 : 8));
    if (role == ROLE_PLANNED && size == job->sampler.ring_bytes)
        attr.wakeup_watermark = (uint32_t)job->sampler.wake_bytes;
    channel.fd = perf_open(&attr, 0, (int)cpu, -1, 0);
    if (channel.fd < 0)
        return channel.fd;

    VECTOR_PUSH(&channels->all, channel);
    map_put(&channels->by_role_and_cpu, map_key(role, cpu), channels->all.n);
    return 0;
}

static int add_cpu(Channels *channels, const Job *job, uint32_t cpu, bool is_online)
{
    const Plan *plan = &job->plan;
    uint64_t bytes = job->sampler.ring_bytes;
    bool is_small = !is_online && !plan->is_system_wide;

    int r = add_channel(channels, job, ROLE_SIDEBAND, cpu,
                        is_small ? OFFLINE_SIDEBAND_BYTES : SIDEBAND_RING_BYTES)
                ?: add_channel(channels, job, ROLE_DOORBELL, cpu, SIDEBAND_RECORD_MAX);
    if (is_small)
        bytes = MIN(bytes, OFFLINE_TASK_SAMPLE_BYTES);
    if (r == 0 && is_online && plan->branches == BRANCHES_EMULATED)
        r = add_channel(channels, job, ROLE_TRIGGER, cpu, TRIGGER_RING_BYTES);
    return r ?: add_channel(channels, job, ROLE_PLANNED, cpu, bytes);
}

int channels_init(Channels *channels, const Job *job, const IdVector *possible,
                  const IdVector *online)
{
    int r = 0;

    if (job->plan.counts)
        return add_channel(channels, job, ROLE_LIFELINE, online->items[0], 0);

    /* For the rings of CPUs that come when CAP_IPC_LOCK is gone. */
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });

    VECTOR_FOREACH(cpu, possible)
        r = r ?: add_cpu(channels, job, *cpu, cpu_list_has(online, *cpu));
    return r;
}

int channels_connect(Channels *channels, const OpenEvent *event)
{
    EventRole role = event->role == ROLE_MAPPINGS ? ROLE_SIDEBAND : event->role;
    uint64_t position = map_get(&channels->by_role_and_cpu, map_key(role, (uint32_t)event->cpu));
    if (!position)
        return 0;

    Channel *channel = &channels->all.items[position - 1];
    int r = channel->ring.page ? 0 : ring_map(&channel->ring, channel->fd, channel->size);
    if (r < 0)
        return r == -EPERM ? -ENOMEM : r;
    return ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) < 0 ? negative_errno() : 0;
}

bool channels_doorbell_rang(Channels *channels)
{
    CHANNELS_FOREACH(channel, channels) {
        if (channel->role != ROLE_DOORBELL)
            continue;
        ring_snapshot(&channel->ring);
        if (channel->ring.head != channel->ring.tail)
            return true;
    }
    return false;
}

void channels_mute_doorbells(Channels *channels, bool muted)
{
    CHANNELS_FOREACH(channel, channels) {
        if (channel->role != ROLE_DOORBELL)
            continue;
        ring_discard(&channel->ring);
        ioctl(channel->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)muted);
    }
}
