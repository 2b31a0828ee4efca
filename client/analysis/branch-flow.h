/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums a profile's branch stacks, over all binaries, into counts of ranges and taken branches. The
 * ends of these spans (see branch-counts.h) are not addresses but places: an object number and a
 * file offset, packed as in branch-weights.h. */
#pragma once

#include "client/analysis/branch-counts.h"
#include "client/analysis/branch-weights.h"

/* The numbers are part of the fleet's schema. */
typedef enum FlowKind {
    FLOW_RANGE = 0, /* both ends are in one binary; nothing else is checked */
    FLOW_BRANCH = 1,
    /* One span for each binary. Its `hits` is the number of branch stacks with a range in the
     * binary. Its `count` is the CPU time, in nanoseconds, of the emulated branch stacks that start
     * there. */
    FLOW_REACH = 2,
    N_FLOW_KINDS,
} FlowKind;

/* A zeroed Flow is empty. */
typedef struct Flow {
    Spans spans[N_FLOW_KINDS];

    /* Private. */
    BranchWeights weights;
    uint64_t n_branch_stacks;
    VECTOR(uint64_t) last_branch_stack; /* by object: the last one counted in its FLOW_REACH */
} Flow;

/* Reads the profile to compute the weights of its branch stacks, and rewinds it. */
void flow_begin(Flow *flow, Profile *profile);
void flow_add_segment(Flow *flow, const Profile *profile);
void flow_done(Flow *flow);
