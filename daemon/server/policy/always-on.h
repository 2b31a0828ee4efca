/* Always-on profiling: recordings of a few minutes, called slices, one after the other.
 *
 * Each slice is an ordinary run with helpers of its own, so nothing accumulates, and a crash costs
 * a moment. It starts a little before its time. The one before takes samples up to an instant, and
 * it takes them from that same instant on. */
#pragma once

#include "daemon/server/base/config.h"

typedef struct Server Server;
typedef struct Run Run;

typedef struct AlwaysOn {
    Error failure; /* why no slice runs; empty if one does */

    /* Private. */
    struct event *timer;
    Run *newest;
    uint64_t end_nsec, end_usec; /* at which the next slice takes over */
} AlwaysOn;

/* Does nothing unless the settings ask for it. */
void always_on_init(Server *server);
void always_on_reconfigure(Server *server, const Config *old);
void always_on_done(Server *server);

/* To be called when a slice's run has changed its phase. */
void always_on_notice(Server *server, Run *run);

/* And when its recorder has committed. */
void always_on_notice_size(Server *server, Run *run, uint64_t bytes);

/* The wall-clock time for a slice's start, which its sampler gave as USEC. */
uint64_t always_on_start_usec(const Server *server, uint64_t start_nsec, uint64_t usec);
