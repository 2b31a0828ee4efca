/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The cost of a set of samples: their number and their total weight, in the unit of their event. */
#pragma once

#include <math.h>

#include "common/recording/segment.h"

typedef struct Cost {
    uint64_t samples, weight;
    uint64_t waiting;   /* the part of the weight that was off the CPU */
    uint64_t preempted; /* the part of that in which the thread was runnable */
    double squares;     /* the sum of the squares of the weights that are estimates */
} Cost;

typedef struct Costs {
    Cost self, total; /* a sample counts once in a total, however deep the recursion */
} Costs;

static inline Cost cost_of(const SegmentSample *sample)
{
    Cost cost = { .samples = sample_count(sample), .weight = sample->weight };
    double weight = (double)sample->weight;

    cost.preempted = sample->flags & SAMPLE_PREEMPTED ? sample->weight : 0;
    if (sample->flags & SAMPLE_OFF_CPU)
        cost.waiting = sample->weight;
    else if (sample->flags & SAMPLE_EXACT)
        cost.squares = 0;
    else if (cost.samples > 1)
        cost.squares = weight * weight / (double)cost.samples;
    else
        cost.squares = weight * weight;
    return cost;
}

static inline const char *sample_state(const SegmentSample *sample)
{
    return sample->flags & SAMPLE_BLOCKED     ? "waiting"
           : sample->flags & SAMPLE_PREEMPTED ? "preempted"
           : sample->flags & SAMPLE_IDLE      ? "idle"
                                              : "running";
}

static inline void cost_add(Cost *sum, Cost more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
    sum->waiting += more.waiting;
    sum->preempted += more.preempted;
    sum->squares += more.squares;
}

static inline uint64_t cost_error(Cost cost, Cost all)
{
    return sampling_error(cost.squares, all.squares, all.weight);
}

/* Returns WEIGHT as a share of ALL, from 0 to 1. */
static inline double cost_share(uint64_t weight, Cost all)
{
    return all.weight == 0 ? 0 : (double)weight / (double)all.weight;
}
