/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a selection of recordings says about some programs. A program is known by its identity, so
 * it may have run under any name and from any directory. */
#pragma once

#include "client/analysis/branch-flow.h"
#include "client/analysis/profile.h"

typedef struct TrainedProgram {
    const char *path;
    DebugFiles *files;
    Counts counts;
    uint64_t samples, branch_stacks;        /* that reached it */
    uint64_t samples_without_branch_stacks; /* in recordings that have none */
    uint64_t emulated_nsec;      /* the CPU time that its emulated branch stacks stand for */
    uint64_t ranges, bad_ranges; /* the bad ones run backwards or leave their function */
} TrainedProgram;

/* A zeroed one is empty. */
typedef struct Training {
    VECTOR(TrainedProgram) programs;
    Profile *profile;
    VECTOR(uint64_t) samples_by_object;

    /* Private. */
    Flow flow;
    VECTOR(TrainedProgram *) by_object; /* NULL for one that is none of the programs */
    uint64_t samples, sample_weight, ranges, range_weight; /* in the programs */
} Training;

/* Reads the whole profile, whose selection must have a `debug_search`. Fails unless each of the
 * BINARIES has samples, and then lists those that do. */
int training_load(Training *training, const Words *binaries, Profile *profile, Error *error);
void training_done(Training *training);
