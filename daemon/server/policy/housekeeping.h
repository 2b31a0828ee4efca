/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Periodic work while recordings run: it follows changes in the kernel's symbols, enforces the
 * limits on helpers, and keeps the sizes of running recordings current. An idle daemon does not
 * wake up. */
#pragma once

#include "daemon/server/policy/helper-limits.h"
#include "daemon/server/policy/retention.h"

typedef struct Housekeeping {
    /* Private. */
    Supervisor *supervisor;
    Retention *retention;
    HelperLimits limits;
    struct event *timer;
    time_t seconds; /* the timer's period */
} Housekeeping;

void housekeeping_init(Housekeeping *housekeeping, Supervisor *supervisor, Retention *retention);
void housekeeping_done(Housekeeping *housekeeping);
