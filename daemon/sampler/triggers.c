/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/triggers.h"

#include <sys/ioctl.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/shared/branch-rate.h"

/* An interrupt takes some 30 µs in a virtual machine. */
#define VARIED_NSEC_MIN (125 * NSEC_PER_USEC)
#define VARIED_RANGE 4
/* The range to the power of the golden ratio's -0.618. Such steps spread evenly. */
#define VARIED_STEP 0.42453

/* A change restarts the timers of the tasks that we attached to, so it must be rare. */
#define PERIODS_BETWEEN_CHANGES 10

int triggers_hand_over(const Events *events, int socket)
{
    struct perf_event_attr attr = plan_role_attr(events->plan, ROLE_TRIGGER);
    _cleanup_close_ int fd = socket;

    CHANNELS_FOREACH(channel, &events->channels) {
        EmulatorRing ring = { channel->cpu, .layout = perf_layout_of(&attr) };

        int r = channel->role == ROLE_TRIGGER
                    ? message_send_blocking(fd, &ring, sizeof ring, channel->fd)
                    : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

void triggers_vary(Events *events, uint64_t now)
{
    uint64_t longest = plan_trigger_period(events->plan), shortest = longest / VARIED_RANGE;

    if (events->plan->branches != BRANCHES_EMULATED || shortest < VARIED_NSEC_MIN ||
        (now - MIN(now, events->varied_time)) / longest <
            PERIODS_BETWEEN_CHANGES * events->families.n)
        return;

    uint64_t period = (uint64_t)((double)(events->varied_period ?: longest) * VARIED_STEP);
    events->varied_period = period < shortest ? period * VARIED_RANGE : period;
    events->varied_time = now;
    VECTOR_FOREACH(event, &events->open)
        if (event->role == ROLE_TRIGGER)
            ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &events->varied_period);
}

uint64_t triggers_count_abandoned(const Events *events)
{
    uint64_t n = 0;

    CHANNELS_FOREACH(channel, &events->channels) {
        const Ring *ring = &channel->ring;
        uint64_t unread = ring->page->data_head - ring->page->data_tail;

        if (channel->role == ROLE_TRIGGER)
            n += unread > ring->size / 8 * 7 ? unread / TRIGGER_STACK_BYTES : 0;
    }
    return n > 0 ? n + events_sum(events, ROLE_TRIGGER, 0).lost : 0;
}
