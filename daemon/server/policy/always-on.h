/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Always-on profiling: recordings of a few minutes, called slices, one after the other.
 *
 * Each slice is an ordinary recording with helper processes of its own, so nothing accumulates, and
 * a crash leaves only a short gap. A slice starts a little ahead of its time. Its predecessor keeps
 * the samples up to a given instant, and the new slice keeps them from that same instant on. */
#pragma once

#include "daemon/server/run/supervisor.h"

typedef struct AlwaysOn {
    Error failure; /* why no slice runs; empty if one does */

    /* Private. */
    Supervisor *supervisor;
    struct event *timer;
    Run *newest;
    uint64_t end_nsec, end_usec; /* when the next slice takes over */
} AlwaysOn;

/* Starts always-on profiling if the settings ask for it. */
void always_on_init(AlwaysOn *self, Supervisor *supervisor);
void always_on_done(AlwaysOn *self);

/* Starts afresh if the settings for always-on profiling differ from the OLD ones. */
void always_on_reconfigure(AlwaysOn *self, const Config *old);
