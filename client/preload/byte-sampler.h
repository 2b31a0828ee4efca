/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses which allocations of one thread are sampled.
 *
 * The bytes that the thread allocates are cut into stretches, and each stretch has one point at a
 * random place. An allocation that holds a point stands for that point's whole stretch, so every
 * byte counts once on average. An allocation as large as a stretch is always sampled, and stands
 * for itself. Stretches grow with the rate of allocation, which bounds the samples per second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This many of a program's first allocations are all sampled. The shortest stretch then grows to
 * STRETCH_FLOOR over the next few hundred samples. */
#define FIRST_SAMPLES 128
#define STRETCH_FLOOR 16384
/* A stretch is this part of the recent bytes, which fade over RECENT_USEC. */
#define STRETCHES_PER_RECENT 256
#define RECENT_USEC 500000
/* The shortest stretch doubles with each this many live samples. */
#define LIVE_SAMPLES_PER_DOUBLING 8192
#define DOUBLINGS_MAX 24

/* A zeroed ByteSampler needs byte_sampler_adapt(). */
typedef struct ByteSampler {
    uint64_t interval; /* the length of the next stretch */
    uint64_t until_point;

    /* Private. */
    uint64_t stretch, after_point; /* of the next point */
    uint64_t random;
    uint64_t recent_bytes, recent_usec;
} ByteSampler;

/* Returns true for an allocation that is not sampled. Any other needs byte_sampler_weigh(). */
static inline bool byte_sampler_skips(ByteSampler *sampler, uint64_t size)
{
    if (size >= sampler->until_point || size >= sampler->interval)
        return false;

    sampler->until_point -= size;
    return true;
}

/* SplitMix64. */
static inline uint64_t byte_sampler_random(ByteSampler *sampler)
{
    uint64_t bits = sampler->random += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Returns the bytes that the allocation stands for, which can be zero. */
static inline uint64_t byte_sampler_weigh(ByteSampler *sampler, uint64_t size)
{
    uint64_t weight = 0;

    if (size >= sampler->interval)
        return size;

    while (size >= sampler->until_point) {
        uint64_t place = 1 + byte_sampler_random(sampler) % sampler->interval;

        weight += sampler->stretch;
        size -= sampler->until_point;
        sampler->until_point = sampler->after_point + place;
        sampler->stretch = sampler->interval;
        sampler->after_point = sampler->interval - place;
    }
    sampler->until_point -= size;
    return weight;
}

/* Sets the interval after a sample of this WEIGHT. The counts are those of the whole process. */
static inline void byte_sampler_adapt(ByteSampler *sampler, uint64_t weight, uint64_t now_usec,
                                      uint64_t n_samples, uint64_t n_live)
{
    double fading = RECENT_USEC / (double)(RECENT_USEC + now_usec - sampler->recent_usec);
    uint64_t floor = STRETCH_FLOOR, doublings = n_live / LIVE_SAMPLES_PER_DOUBLING;

    sampler->recent_bytes = (uint64_t)((double)sampler->recent_bytes * fading) + weight;
    sampler->recent_usec = now_usec;
    if (n_samples < FIRST_SAMPLES) {
        sampler->interval = 1;
        return;
    }

    if (n_samples < STRETCH_FLOOR && n_samples * n_samples / 16 < floor)
        floor = n_samples * n_samples / 16;
    floor <<= doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX;
    sampler->interval = sampler->recent_bytes / STRETCHES_PER_RECENT;
    if (sampler->interval < floor)
        sampler->interval = floor;
}

/* Forgets the next point, which a forked process would otherwise share with its siblings. */
static inline void byte_sampler_restart(ByteSampler *sampler, uint64_t seed)
{
    sampler->until_point = sampler->stretch = sampler->after_point = 0;
    sampler->random ^= seed;
}
