/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Estimates from a branch stack's weight how often its path ran.
 *
 * Hardware sampling counts branches, so the period is simply divided among the branches of one
 * stack. Emulation starts at a timer interrupt, which hits a slow path more often than a fast one
 * that runs equally often. Two corrections turn that time into an execution count:
 *
 * - The weight is divided by the time that the path takes, estimated from its length.
 * - That estimate misses stalls, such as for memory. A stall shows as an instruction at which far
 *   more branch stacks start than pass through, so the branch stacks that start there are
 *   discounted. */
#pragma once

#include "client/analysis/profile.h"

/* A place packs an object's number (see names.h) and a file offset into 64 bits. */
#define PLACE_OFFSET_BITS 40

static inline uint64_t place_offset(uint64_t place)
{
    return place & ((UINT64_C(1) << PLACE_OFFSET_BITS) - 1);
}

static inline uint32_t place_object(uint64_t place)
{
    return (uint32_t)(place >> PLACE_OFFSET_BITS);
}

static inline uint64_t place_make(uint32_t object, uint64_t offset)
{
    return (uint64_t)object << PLACE_OFFSET_BITS | place_offset(offset);
}

static inline uint64_t place_of(const Profile *profile, uint32_t frame)
{
    return place_make(profile_frame_object(profile, frame), profile_frame_offset(profile, frame));
}

/* A zeroed BranchWeights discounts nothing. */
typedef struct BranchWeights {
    Map share_kept; /* by starting place: the share of the weight that a stall keeps */
} BranchWeights;

/* Reads PROFILE to find the stalls, and rewinds it. profile_result() reports any failure. */
void weights_learn(BranchWeights *weights, Profile *profile);
void weights_done(BranchWeights *weights);

/* Returns the estimated execution count of the path, which is never zero. BRANCH_STACK must be in
 * the profile's current segment. */
uint64_t weights_runs(const BranchWeights *weights, const Profile *profile,
                      const BranchStack *branch_stack);
