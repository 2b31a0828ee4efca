/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where in one function its samples are. */
#pragma once

#include "client/analysis/branch-counts.h"
#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

/* Offsets are in the binary's file. */
typedef struct Hit {
    uint64_t offset; /* of an instruction; for a call, of its last byte */
    uint64_t self, calls;
    uint64_t samples; /* behind both */
} Hit;

/* A function can have several bodies: a constructor's variants, or Rust's instances. */
typedef struct Body {
    uint64_t start, size;
} Body;

typedef struct Hits {
    uint32_t function;
    Cost all; /* of the profile */
    Costs costs;
    VECTOR(Hit) hits;      /* ascending */
    VECTOR(Body) bodies;   /* likewise */
    Counts paths;          /* from branch stacks: the ranges that ran up to a taken branch */
    Counts weighted_paths; /* those ranges and the branches, by their stacks' weights */

    /* Private. */
    Map by_offset, body_by_start;
    Cost branch_stacks;
} Hits;

/* Reads the profile twice. */
int hits_read(Profile *profile, const char *pattern, Hits *ret, Error *error);
void hits_done(Hits *hits);

/* What branch stacks have seen of one instruction. */
typedef struct BranchCounts {
    uint64_t runs;
    uint64_t weight, taken_weight; /* of those runs, and of the ones in which it branched */
} BranchCounts;

BranchCounts hits_count_branch(const Hits *hits, uint64_t offset);
