/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/ring-size.h"

#include "common/base/clock.h"
#include "daemon/shared/collector-protocol.h"

/* A ring should last for this long, for a sampler that gets no CPU. */
#define HOLD_NSEC (150 * NSEC_PER_MSEC)
/* A rate is judged over at least the first of these, and afresh after the second. */
#define WINDOW_NSEC_MIN (20 * NSEC_PER_MSEC)
#define WINDOW_NSEC_MAX (200 * NSEC_PER_MSEC)
/* A ring shrinks once it has been this many times too large for this long. */
#define SURPLUS 4
#define SHRINK_NSEC (5 * NSEC_PER_SEC)

static uint64_t size_for(uint64_t bytes)
{
    uint64_t size = SAMPLER_RING_BYTES_MIN;

    while (size < bytes && size < SAMPLER_RING_BYTES_MAX)
        size *= 2;
    return size;
}

uint64_t ring_sizer_update(RingSizer *sizer, uint64_t size, uint64_t bytes, uint64_t now)
{
    if (!sizer->window_start)
        sizer->window_start = sizer->last_need = now;

    /* After a sleep, the traffic counts as having come just before the wake-up. */
    uint64_t elapsed = MIN(MAX(now - sizer->window_start, WINDOW_NSEC_MIN), WINDOW_NSEC_MAX);
    sizer->window_bytes += bytes;
    uint64_t needed = sizer->window_bytes * (HOLD_NSEC / NSEC_PER_USEC) / (elapsed / NSEC_PER_USEC);

    if (elapsed == WINDOW_NSEC_MAX) {
        sizer->window_start = now;
        sizer->window_bytes = 0;
    }
    if (needed > size / SURPLUS)
        sizer->last_need = now;
    if (needed > size)
        return size_for(needed);
    if (now - sizer->last_need < SHRINK_NSEC)
        return size;

    sizer->last_need = now;
    return MIN(size_for(2 * needed), size);
}
