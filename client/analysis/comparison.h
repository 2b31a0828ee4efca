/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Compares two profiles row by row for `diff`, and estimates how large a difference noise alone
 * could cause. docs/views.md has the method.
 *
 * Each profile is a side. A part is what a side reads at a time: one recording, or from a fleet the
 * sum of several. */
#pragma once

#include "client/analysis/histogram.h"

enum {
    SIDE_BEFORE,
    SIDE_AFTER,
    N_SIDES,
};

typedef struct Change {
    const char *name;
    uint32_t function, object; /* as in a HistogramRow */
    double weights[N_SIDES];
    double noise; /* a difference up to this could be chance */
} Change;

typedef struct ComparedSide {
    RecordingInfo info;
    char *title;
    uint64_t n_filtered_out;
    size_t n_recordings, n_parts; /* a fleet's part is the sum of several */
    double scale;                 /* the factor that its weights were multiplied by */
    double sample_weight;         /* the typical weight of a sample, before scaling */
    double off_cpu_period;        /* the period at which brief waits were sampled */
} ComparedSide;

/* The running sums of one row on one side. */
typedef struct Sums {
    double sum, squares; /* over the parts; a part's square is divided by its recording count */
    double waiting, sample_squares; /* as `waiting` and `squares` in a Cost */
} Sums;

typedef struct RowSums {
    Cost seen; /* the row's cost so far, on both sides together */
    Sums sides[N_SIDES];
} RowSums;

/* Set `key` and the three flags after it, and zero the rest. */
typedef struct Comparison {
    HistogramKey key;
    bool of_totals, is_normalized, wants_means;

    ComparedSide sides[N_SIDES];
    bool is_of_means;     /* each side is averaged over its runs; if false, it is summed */
    bool is_exact;        /* the rows' weights are counted, and not sampled */
    bool estimates_whole; /* the sum of all weights is no surer than those of the rows */
    bool may_be_empty;    /* a side without samples is a result, such as no leaks */
    double deviations;    /* the standard deviations of sampling noise that a change must exceed */
    Change whole;
    VECTOR(Change) changes;

    /* Private. */
    Histogram histogram;
    RowSums all;
    VECTOR(RowSums) rows;
} Comparison;

void comparison_done(Comparison *comparison);

/* Reads both selections through PROFILE, and leaves it at the end of AFTER. Another call replaces
 * the result. */
int comparison_make(Comparison *comparison, Profile *profile, Selection *before, Selection *after,
                    Error *error);

static inline double change_difference(const Change *change)
{
    return change->weights[SIDE_AFTER] - change->weights[SIDE_BEFORE];
}

static inline bool change_is_significant(const Change *change)
{
    return __builtin_fabs(change_difference(change)) > change->noise;
}
