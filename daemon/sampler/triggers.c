#include "daemon/sampler/triggers.h"

#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/bounds.h"

/* An interrupt takes some 30 µs in a virtual machine. */
#define VARIED_NSEC_MIN (125 * NSEC_PER_USEC)
#define VARIED_RANGE 4
/* The range to the power of the golden ratio's -0.618. Such steps spread evenly. */
#define VARIED_STEP 0.42453

/* A change restarts the timers of the tasks that we attached to, so it must be rare. */
#define PERIODS_BETWEEN_CHANGES 10

uint64_t triggers_period(const SamplerJob *job)
{
    uint64_t period = job->event.is_clock && job->period
                          ? job->period
                          : NSEC_PER_SEC / (job->frequency ?: DEFAULT_FREQUENCY);

    return MAX(period, NSEC_PER_SEC / LIMIT_EMULATED_FREQUENCY);
}

int triggers_hand_over(const Events *events, int socket)
{
    _cleanup_close_ int fd = socket;

    VECTOR_FOREACH(channel, &events->triggers) {
        TracerRing ring = { channel->cpu, perf_layout_of(&events->trigger_attr) };

        poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
        int r = message_send(fd, &ring, sizeof ring, channel->fd);
        if (r < 0)
            return r;
    }
    return 0;
}

void triggers_vary(Events *events, uint64_t now)
{
    uint64_t longest = events->trigger_attr.sample_period, shortest = longest / VARIED_RANGE;

    if (events->triggers.n == 0 || shortest < VARIED_NSEC_MIN ||
        (now - MIN(now, events->varied_time)) / longest <
            PERIODS_BETWEEN_CHANGES * events->families.n)
        return;

    uint64_t period = (uint64_t)((double)(events->varied_period ?: longest) * VARIED_STEP);
    events->varied_period = period < shortest ? period * VARIED_RANGE : period;
    events->varied_time = now;
    VECTOR_FOREACH(event, &events->open)
        if (event->role == EVENT_TRIGGER)
            ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &events->varied_period);
}

uint64_t triggers_count_abandoned(const Events *events)
{
    uint64_t n = 0;

    VECTOR_FOREACH(channel, &events->triggers) {
        const Ring *ring = &channel->ring;
        uint64_t unread = ring->page->data_head - ring->page->data_tail;

        n += unread > ring->size / 8 * 7 ? unread / TRIGGER_STACK_BYTES : 0;
    }
    return n > 0 ? n + events_count(events).lost_triggers : 0;
}
