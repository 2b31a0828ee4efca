/* What some samples add up to. */
#pragma once

#include "common/recording/segment.h"

typedef struct Amount {
    uint64_t samples, weight;
    uint64_t waiting; /* the part of the weight that was off the CPU */
    double squares;   /* the sum of the squares of the weights on the CPU */
} Amount;

typedef struct Amounts {
    Amount self, total; /* a sample counts once in a total, however deep the recursion */
} Amounts;

static inline Amount amount_of(const SegmentSample *sample)
{
    Amount amount = { .samples = sample_count(sample), .weight = sample->weight };
    double weight = (double)sample->weight;

    if (sample->flags & SAMPLE_WAITING)
        amount.waiting = sample->weight;
    else if (amount.samples > 1)
        amount.squares = weight * weight / (double)amount.samples;
    else
        amount.squares = weight * weight;
    return amount;
}

static inline const char *sample_state(const SegmentSample *sample)
{
    return sample->flags & SAMPLE_BLOCKED     ? "waiting"
           : sample->flags & SAMPLE_PREEMPTED ? "preempted"
           : sample->flags & SAMPLE_IDLE      ? "idle"
                                              : "running";
}

static inline void amount_add(Amount *sum, Amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
    sum->waiting += more.waiting;
    sum->squares += more.squares;
}

/* From 0 to 1. */
static inline double amount_share(uint64_t weight, Amount all)
{
    return all.weight == 0 ? 0 : (double)weight / (double)all.weight;
}
