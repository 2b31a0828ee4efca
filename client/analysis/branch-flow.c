/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/branch-flow.h"

void flow_begin(Flow *flow, Profile *profile)
{
    weights_learn(&flow->weights, profile);
}

void flow_done(Flow *flow)
{
    ARRAY_FOREACH(spans, flow->spans)
        spans_done(spans);
    weights_done(&flow->weights);
    vector_free(&flow->last_branch_stack);
}

static void add_reach(Flow *flow, uint32_t object, uint64_t hits, uint64_t nsec)
{
    spans_merge(&flow->spans[FLOW_REACH],
                (Span){ place_make(object, 0), place_make(object, 0), nsec, hits });
}

static void add_range(Flow *flow, const Profile *profile, uint32_t from, uint32_t to,
                      uint64_t weight)
{
    uint32_t object = profile_frame_object(profile, to);

    if (!from || profile_frame_object(profile, from) != object)
        return;

    spans_add(&flow->spans[FLOW_RANGE], place_of(profile, from), place_of(profile, to), weight);
    VECTOR_EXTEND(&flow->last_branch_stack, object);
    if (TAKE_VALUE(flow->last_branch_stack.items[object - 1], flow->n_branch_stacks) !=
        flow->n_branch_stacks)
        add_reach(flow, object, 1, 0);
}

/* Emulation also knows the ranges at both ends. With them, code whose every branch depends on
 * something unknown still gets counts. */
static void add_branch_stack(Flow *flow, const Profile *profile, const BranchStack *branch_stack)
{
    uint64_t weight = weights_runs(&flow->weights, profile, branch_stack);
    uint32_t start = branch_stack->start;

    flow->n_branch_stacks++;
    if (start)
        add_reach(flow, profile_frame_object(profile, start), 0, branch_stack->weight);
    for (size_t i = branch_stack->first_branch;
         i < branch_stack->first_branch + branch_stack->n_branches; i++) {
        const SegmentBranch *branch = &profile->segment.branches.items[i];

        add_range(flow, profile, start, branch->from, weight);
        spans_add(&flow->spans[FLOW_BRANCH], place_of(profile, branch->from),
                  place_of(profile, branch->to), weight);
        start = branch->to;
    }
    if (branch_stack->start && (start != branch_stack->end || branch_stack->n_branches == 0))
        add_range(flow, profile, start, branch_stack->end, weight);
}

void flow_add_segment(Flow *flow, const Profile *profile)
{
    VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks)
        add_branch_stack(flow, profile, branch_stack);
}
