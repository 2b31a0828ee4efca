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
    vector_free(&flow->last_trace);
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
    VECTOR_EXTEND(&flow->last_trace, object);
    if (TAKE_VALUE(flow->last_trace.items[object - 1], flow->n_traces) != flow->n_traces)
        add_reach(flow, object, 1, 0);
}

/* Emulation also knows the ranges at both ends. With them, code whose every branch depends on
 * something unknown still gets counts. */
static void add_trace(Flow *flow, const Profile *profile, const SegmentTrace *trace)
{
    uint64_t weight = weights_runs(&flow->weights, profile, trace);
    uint32_t start = trace->start;

    flow->n_traces++;
    if (start)
        add_reach(flow, profile_frame_object(profile, start), 0, trace->weight);
    for (size_t i = trace->first_branch; i < trace->first_branch + trace->n_branches; i++) {
        const SegmentBranch *branch = &profile->segment.branches.items[i];

        add_range(flow, profile, start, branch->from, weight);
        spans_add(&flow->spans[FLOW_BRANCH], place_of(profile, branch->from),
                  place_of(profile, branch->to), weight);
        start = branch->to;
    }
    if (trace->start && (start != trace->end || trace->n_branches == 0))
        add_range(flow, profile, start, trace->end, weight);
}

void flow_add_segment(Flow *flow, const Profile *profile)
{
    VECTOR_FOREACH(trace, &profile->segment.traces)
        add_trace(flow, profile, trace);
}
