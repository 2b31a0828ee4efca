/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a profile's branch stacks add up to, in all binaries. The ends of its spans are places. */
#pragma once

#include "client/analysis/branch-counts.h"
#include "client/analysis/branch-weights.h"

/* The numbers are part of the fleet's schema. */
typedef enum FlowKind {
    FLOW_RANGE = 0, /* within one binary, but not checked in any other way */
    FLOW_BRANCH = 1,
    /* Of a whole binary: its hits are the stacks with a range there, and its count the nanoseconds
     * that the emulated ones which start there stand for. */
    FLOW_REACH = 2,
    N_FLOW_KINDS,
} FlowKind;

/* A zeroed one is empty. */
typedef struct Flow {
    Spans spans[N_FLOW_KINDS];

    /* Private. */
    BranchWeights weights;
    uint64_t n_branch_stacks;
    VECTOR(uint64_t) last_branch_stack; /* by object */
} Flow;

/* Learns how to weigh the profile's branch stacks, and rewinds it. */
void flow_begin(Flow *flow, Profile *profile);
void flow_add_segment(Flow *flow, const Profile *profile);
void flow_done(Flow *flow);
