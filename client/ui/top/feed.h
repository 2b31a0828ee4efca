/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The last few seconds of a target, again and again. To read a running recording is to copy all of
 * it, so each one is replaced while it is still small. None is left behind. */
#pragma once

#include "client/analysis/selection.h"
#include "client/control/start.h"
#include "client/sources/query.h"

#define FEED_PARTS 2

typedef struct Feed {
    Selection selection; /* as of the last refresh */
    RecordingInfo info;  /* of the newest recording */
    uint64_t window_usec;
    uint64_t covered_usec; /* of the window */
    bool has_ended;

    /* Private. */
    const RecordSpec *spec;
    uint64_t interval_usec;
    Remote remote;
    int files[FEED_PARTS];    /* the newest first; -1 for none */
    uint64_t first_usec;      /* the earliest start of a recording, on the wall clock */
    uint64_t part_start_nsec; /* that of the newest, on the monotonic clock */
} Feed;

/* The feed is refreshed every INTERVAL_USEC. WINDOW_USEC may be zero for the default. *RET needs
 * feed_done() even after a failure. */
int feed_start(const RecordSpec *spec, const Query *query, uint64_t window_usec,
               uint64_t interval_usec, Feed *ret, Error *error);
void feed_done(Feed *feed);

int feed_refresh(Feed *feed, Error *error);
