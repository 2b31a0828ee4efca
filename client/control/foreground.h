/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs one recording in the foreground: around a command, or else until Ctrl-C or its own end. */
#pragma once

#include "client/control/start.h"
#include "common/recording/info.h"

typedef struct Foreground Foreground;

struct Foreground {
    const RecordSpec *spec;
    bool runs_again; /* another run follows, whose command needs our standard descriptors */

    /* Optional. Called when the recording has started, before any command runs. */
    void (*on_start)(Foreground *foreground, const RecordingInfo *info);
    /* Called when the recording has ended. INFO's state says whether it is complete. */
    int (*on_end)(Foreground *foreground, const RecordingInfo *info, Error *error);

    int wait_status;        /* of the command, for launch_repeat_signal() */
    bool should_not_repeat; /* the run was interrupted, or the command cannot be executed */
};

/* Returns the exit status, having reported any failure, or -EINVAL for wrong usage. */
int foreground_run(Foreground *foreground, Error *error);

/* Handles an ERROR that occurred before a recording could be requested. Reports it, and with
 * --keep-going runs the command unprofiled. Returns the exit status. */
int foreground_give_up(const RecordSpec *spec, const Error *error);

/* Returns profctl's exit status for a command that ended with STATUS, but whose recording is
 * incomplete or was not saved. */
int foreground_status_without_profile(const RecordSpec *spec, int status);
