/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <event2/event.h>

#include "common/base/clock.h"

/* Arms TIMER to fire in USEC microseconds, replacing any earlier timeout. */
static inline void timer_set(struct event *timer, uint64_t usec)
{
    struct timeval delay = { (time_t)(usec / USEC_PER_SEC), (suseconds_t)(usec % USEC_PER_SEC) };

    evtimer_add(timer, &delay);
}
