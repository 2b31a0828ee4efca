/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Bounds the number of samples by coarsening their times. Samples that fall into one bin of time,
 * and differ in nothing else but their CPU, become one with SAMPLE_SUM and the time of the bin's
 * start. A wait that is longer than a bin stays as it is. */
#pragma once

#include "common/recording/segment.h"

typedef VECTOR(SegmentSample) Samples;

/* The width of a bin that holds all time. */
#define BIN_OF_ALL_TIME UINT64_MAX

/* Zeroed SampleBins leave all samples alone. */
typedef struct SampleBins {
    size_t max_samples;      /* bins widen until there are no more than this, */
    uint64_t max_width_usec; /* or until they would be wider than this */
    uint64_t width_usec;     /* zero while times are exact */

    /* Private. */
    size_t n_summed; /* how many samples were left the last time */
} SampleBins;

/* Call the first whenever samples have been added, and the second at the end. Both reorder them.
 * The first bin starts at ORIGIN. */
void sample_bins_limit(SampleBins *bins, uint64_t origin, Samples *samples);
void sample_bins_finish(SampleBins *bins, uint64_t origin, Samples *samples);
