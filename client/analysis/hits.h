/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums one function's samples and branch stacks by instruction, for `annotate`. */
#pragma once

#include "client/analysis/branch-counts.h"
#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

/* The samples at one instruction. Offsets are file offsets in the binary. */
typedef struct Hit {
    uint64_t offset; /* of an instruction; for a call, of its last byte */
    uint64_t self, calls;
    uint64_t samples; /* the number of samples in `self` and `calls` together */
} Hit;

/* A function can have several bodies: a constructor's variants, or Rust's instances. */
typedef struct Body {
    uint64_t start, size;
} Body;

typedef struct Hits {
    uint32_t function;
    Cost all; /* the cost of the whole profile */
    Costs costs;
    VECTOR(Hit) hits;      /* sorted by offset */
    VECTOR(Body) bodies;   /* sorted by start */
    Counts paths;          /* how often branch stacks show each range that ends in a taken branch */
    Counts weighted_paths; /* the same ranges and their branches, by the stacks' weights */

    /* Private. */
    Map by_offset, body_by_start;
    Cost branch_stacks;
} Hits;

/* Reads the profile once to choose the function that PATTERN names, and again to sum its samples.
 * If the function exists only inlined, a further pass finds the function that holds most of it. */
int hits_read(Profile *profile, const char *pattern, Hits *ret, Error *error);
void hits_done(Hits *hits);

/* How often branch stacks show one instruction to have run, and to have branched. */
typedef struct BranchCounts {
    uint64_t runs;
    uint64_t weight, taken_weight; /* of those runs, and of the ones in which it branched */
} BranchCounts;

BranchCounts hits_count_branch(const Hits *hits, uint64_t offset);
