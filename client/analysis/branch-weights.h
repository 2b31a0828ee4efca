/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a branch stack says about how often its path runs.
 *
 * Hardware counts branches, so there a period is just shared among the branches of one stack. But
 * emulation starts where a timer strikes, which picks a slow path more often than a quick one that
 * runs as often. Two corrections turn that time into runs:
 *
 * - The weight is divided by an estimate of the time that the path takes, from its length.
 * - That estimate misses stalls, such as for memory. They show as an instruction at which far more
 *   branch stacks start than pass through, so those branch stacks are discounted. */
#pragma once

#include "client/analysis/profile.h"

/* A place is an object's number and a file offset in one. */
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

/* A zeroed one discounts nothing. */
typedef struct BranchWeights {
    Map share_kept; /* by place */
} BranchWeights;

/* Reads the selection, and rewinds PROFILE. A failure stays in it. */
void weights_learn(BranchWeights *weights, Profile *profile);
void weights_done(BranchWeights *weights);

/* BRANCH_STACK is in the profile's current segment. Never zero. */
uint64_t weights_runs(const BranchWeights *weights, const Profile *profile,
                      const BranchStack *branch_stack);
