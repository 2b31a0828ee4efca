/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Supplies `top` with the last few seconds of its target's samples, called the window.
 *
 * Reading a running recording copies all of it, so each is replaced with a new one while it is
 * still small. Each of these recordings is a part, and each is deleted after use. */
#pragma once

#include "client/analysis/selection.h"
#include "client/control/start.h"
#include "client/sources/query.h"

#define ROLLING_PARTS 2

typedef struct RollingRecording {
    Selection selection; /* as of the last refresh */
    RecordingInfo info;  /* of the newest recording */
    uint64_t window_usec;
    uint64_t covered_usec; /* how much of the window the recordings cover */
    bool has_ended;

    /* Private. */
    const RecordSpec *spec;
    uint64_t interval_usec;
    Remote remote;
    int files[ROLLING_PARTS]; /* copies of the parts, the newest first; -1 for none */
    uint64_t first_usec;      /* the earliest start of a recording, on the wall clock */
    uint64_t part_start_nsec; /* the start of the newest part, on the monotonic clock */
} RollingRecording;

/* Starts recording. INTERVAL_USEC is how often the caller will call rolling_recording_refresh().
 * WINDOW_USEC may be zero for the default. *RET needs rolling_recording_done() even after a
 * failure. */
int rolling_recording_start(const RecordSpec *spec, const Query *query, uint64_t window_usec,
                            uint64_t interval_usec, RollingRecording *ret, Error *error);
void rolling_recording_done(RollingRecording *rolling);

int rolling_recording_refresh(RollingRecording *rolling, Error *error);
