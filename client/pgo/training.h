/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Collects the execution counts of the programs that a compiler's profile is for, from the
 * recordings of their training runs. A program is recognized by its identity (its build-id, or else
 * a hash of its contents), so it may have run under any name and from any directory. A range is a
 * run of instructions between two taken branches. */
#pragma once

#include "client/analysis/branch-flow.h"
#include "client/analysis/profile.h"

/* The count for a sample or range of average weight. It is large because compilers divide counts as
 * integers. */
#define COUNT_PER_HIT 100

typedef struct TrainedProgram {
    const char *path;
    DebugFiles *files;
    Counts counts;
    Map first_runs; /* by a function's address: as `first_run` in source-profile.h */
    uint64_t samples, branch_stacks;        /* how many of each are in this program */
    uint64_t samples_without_branch_stacks; /* samples from recordings that have no branch stacks */
    uint64_t emulated_nsec;      /* the CPU time that its emulated branch stacks stand for */
    uint64_t ranges, bad_ranges; /* bad ranges run backwards or leave their function */
} TrainedProgram;

/* A zeroed Training is empty. */
typedef struct Training {
    VECTOR(TrainedProgram) programs;
    Profile *profile;
    VECTOR(uint64_t) samples_by_object;

    /* Private. */
    Flow flow;
    VECTOR(TrainedProgram *) by_object; /* NULL for an object that is none of the programs */
    uint64_t samples, sample_weight, ranges, range_weight; /* totals over all the programs */
} Training;

/* Reads the whole profile, whose selection must have a `debug_search`. Fails if one of the BINARIES
 * has no samples, or if they have next to none; the message then lists the most sampled binaries.
 */
int training_load(Training *training, const Words *binaries, Profile *profile, Error *error);
void training_done(Training *training);

/* Whether each of the programs has branch stacks. */
bool training_has_branch_stacks(const Training *training);
