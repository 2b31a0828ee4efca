/* What a branch stack says about how often its path runs. */
#pragma once

#include "common/recording/segment.h"

/* A taken branch takes about as long as this many instructions, and a nanosecond has time for about
 * as many. */
#define INSTRUCTIONS_PER_BRANCH 8

/* A timer picks a slow path more often than a quick one that runs as often. So the weight is
 * divided by an estimate of the time that the path takes. Hardware counts branches instead, and
 * shares a period among those of one stack. */
static inline uint64_t trace_runs(const SegmentTrace *trace)
{
    if (!trace->start)
        return trace->weight / (trace->n_branches ?: 1) ?: 1;

    uint64_t cost =
        trace->instructions + (uint64_t)INSTRUCTIONS_PER_BRANCH * (trace->n_branches + 1);
    return trace->weight * INSTRUCTIONS_PER_BRANCH / cost ?: 1;
}
