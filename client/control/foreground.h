/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs one recording in the foreground: around a command, or else until Ctrl-C or its own end. */
#pragma once

#include "client/control/start.h"
#include "common/recording/info.h"

typedef struct Foreground Foreground;

struct Foreground {
    const RecordSpec *spec;
    bool runs_again; /* so the next command needs our standard descriptors */

    /* Optional. A command has yet to run. */
    void (*on_start)(Foreground *foreground, const RecordingInfo *info);
    /* The recording is whole. */
    int (*on_end)(Foreground *foreground, const RecordingInfo *info, Error *error);

    int wait_status;        /* of the command, for launch_repeat_signal() */
    bool should_not_repeat; /* it was interrupted, or the command cannot run */
};

/* Returns the exit status, having reported any failure, or -EINVAL for wrong usage. */
int foreground_run(Foreground *foreground, Error *error);

/* For when ERROR keeps a recording from being asked for. Reports it, and with --keep-going runs
 * the command all the same. Returns the exit status. */
int foreground_give_up(const RecordSpec *spec, const Error *error);

/* What to exit with if the command ended with STATUS and its recording was not saved whole. */
int foreground_status_without_profile(const RecordSpec *spec, int status);
