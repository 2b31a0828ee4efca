/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two profiles side by side, with what chance alone could make of each difference.
 * docs/views.md has the method. */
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
    double scale;                 /* that its weights were multiplied by */
    double sample_weight;         /* what a sample typically stands for, before that */
    double off_cpu_period;        /* the period at which brief waits were sampled */
} ComparedSide;

/* What one row has had on one side. */
typedef struct Sums {
    double sum, squares; /* over the parts; each square is divided by its number of recordings */
    double waiting, sample_squares; /* as `waiting` and `squares` in an Amount */
} Sums;

typedef struct RowSums {
    Cost seen; /* of both sides */
    Sums sides[N_SIDES];
} RowSums;

/* Set the first four members, and zero the rest. */
typedef struct Comparison {
    HistogramKey key;
    bool of_totals, is_normalized, wants_means;

    ComparedSide sides[N_SIDES];
    bool is_of_means;  /* each side is runs of one command; or else they are added up */
    double deviations; /* of sampling noise, that a significant change exceeds */
    Change whole;
    VECTOR(Change) changes;

    /* Private. */
    Histogram histogram;
    RowSums all;
    VECTOR(RowSums) rows;
} Comparison;

void comparison_done(Comparison *comparison);

/* Leaves PROFILE at the end of AFTER. Another call replaces the result. */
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
