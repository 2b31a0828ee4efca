/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/sample-bins.h"

#include "common/base/clock.h"

#define FIRST_WIDTH_USEC 1000

/* Each width is a round number and a multiple of the one before: 1, 5, 10, 50 ms and so on. */
static uint64_t next_width(uint64_t width)
{
    uint64_t digit = width;

    while (digit % 10 == 0)
        digit /= 10;
    return width * (digit == 1 ? 5 : 2);
}

static bool can_widen(const SampleBins *bins)
{
    return bins->width_usec < bins->max_width_usec &&
           next_width(bins->width_usec) <= bins->max_width_usec;
}

static bool is_long_wait(const SegmentSample *sample, uint64_t width)
{
    return (sample->flags & SAMPLE_OFF_CPU) && !(sample->flags & SAMPLE_SUM) &&
           sample->weight / NSEC_PER_USEC > width;
}

/* Samples that can be summed end up adjacent, in bins of any width. */
static int compare_samples(const void *left, const void *right)
{
    const SegmentSample *a = left, *b = right;

    return segment_compare_samples(a, b) ?: COMPARE(a->time, b->time);
}

/* Returns how many samples there would be in bins of this WIDTH, and with APPLIES sums them. */
static size_t sum(Samples *samples, uint64_t origin, uint64_t width, bool applies)
{
    SegmentSample last = {};
    size_t n = 0;

    VECTOR_FOREACH(stored, samples) {
        SegmentSample sample = *stored;

        if (!is_long_wait(&sample, width)) {
            sample.time = origin + (MAX(sample.time, origin) - origin) / width * width;
            sample.count = sample_count(&sample);
            sample.flags |= SAMPLE_SUM;
        }
        if (n > 0 && (sample.flags & SAMPLE_SUM) && compare_samples(&sample, &last) == 0) {
            last.weight += sample.weight;
            last.count += sample.count;
        } else {
            last = sample;
            n++;
        }
        if (applies)
            samples->items[n - 1] = last;
    }
    return n;
}

void sample_bins_finish(SampleBins *bins, uint64_t origin, Samples *samples)
{
    if (bins->width_usec == 0 && (bins->max_samples == 0 || samples->n <= bins->max_samples))
        return;

    /* A sample that is new sorts apart from the sums until it is one too. */
    bins->width_usec = bins->width_usec ?: FIRST_WIDTH_USEC;
    samples->n = sum(samples, origin, bins->width_usec, true);
    VECTOR_SORT(samples, compare_samples);

    while (can_widen(bins) && sum(samples, origin, bins->width_usec, false) > bins->max_samples)
        bins->width_usec = next_width(bins->width_usec);
    samples->n = bins->n_summed = sum(samples, origin, bins->width_usec, true);
}

void sample_bins_limit(SampleBins *bins, uint64_t origin, Samples *samples)
{
    if (samples->n > 2 * MAX(bins->max_samples, bins->n_summed))
        sample_bins_finish(bins, origin, samples);
}
