/* What a branch stack says about how often its path runs.
 *
 * Hardware counts branches, so there a period is just shared among the branches of one stack. But
 * emulation starts where a timer strikes, which picks a slow path more often than a quick one that
 * runs as often. Two corrections turn that time into runs:
 *
 * - The weight is divided by an estimate of the time that the path takes, from its length.
 * - That estimate misses stalls, such as for memory. They show as an instruction at which far more
 *   traces start than pass through, so those traces are discounted. */
#pragma once

#include "client/analysis/profile.h"

/* A zeroed one discounts nothing. */
typedef struct TraceWeights {
    Map share_kept; /* by place */
} TraceWeights;

/* Reads the selection, and rewinds PROFILE. A failure stays in it. */
void weights_learn(TraceWeights *weights, Profile *profile);
void weights_done(TraceWeights *weights);

/* TRACE is in the profile's current segment. Never zero. */
uint64_t weights_runs(const TraceWeights *weights, const Profile *profile,
                      const SegmentTrace *trace);
