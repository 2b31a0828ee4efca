/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a portable profile, from a command or from recordings that exist. */
#pragma once

#include "client/control/start.h"
#include "client/pgo/portable/binaries.h"
#include "client/pgo/portable/portable.h"
#include "client/sources/query.h"

/* A member that was not asked for is zero or NULL. */
typedef struct TrainSpec {
    const char *output;
    const char *source_directory;
    Query query; /* with a command, only its socket, binaries and debug directories count */
    Words command;
    bool ignores_input; /* the command does not read our standard input */
    uint64_t min_samples;
    uint64_t max_usec; /* how long the command may be repeated */
} TrainSpec;

/* A zeroed Trainer is empty. */
typedef struct Trainer {
    Portable result;
    Texts paths; /* of the binaries that the result is of, the most sampled first */
    Diagnostics diagnostics;
    int wait_status; /* of the command, for launch_repeat_signal() */

    /* Private. */
    TrainSpec spec;
    Texts ids; /* of the recordings that were made */
} Trainer;

/* The output is replaced only on success. */
int trainer_run(Trainer *trainer, const TrainSpec *spec, Error *error);

/* Selects the recordings that the result was made from. */
int trainer_select(const Trainer *trainer, Selection *ret, Error *error);

/* Also deletes the recordings that were made. */
void trainer_done(Trainer *trainer);
