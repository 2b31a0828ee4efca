/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/comparison.h"

#include <math.h>

#include "client/analysis/summary.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/events/syntax.h"

/* The chance that sampling noise alone marks any of the rows as significant. */
#define FALSE_ALARM_CHANCE 0.01
/* A row with fewer samples could never be significant, and so adds no chance of a false alarm. */
#define SAMPLES_WORTH_TESTING 10

/* Student's t at 95%, by degrees of freedom from 1. */
static const double student[] = { 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23,
                                  2.20,  2.18, 2.16, 2.14, 2.13, 2.12, 2.11, 2.10, 2.09 };

void comparison_done(Comparison *comparison)
{
    ARRAY_FOREACH(side, comparison->sides) {
        info_done(&side->info);
        free(side->title);
    }
    vector_free(&comparison->changes);
    vector_free(&comparison->rows);
    histogram_done(&comparison->histogram);
}

/* SEEN is the row's cumulative cost over all recordings read so far. */
static void add_run(RowSums *row, int side, Cost seen, uint64_t n_runs)
{
    double weight = (double)(seen.weight - row->seen.weight);
    Sums *sums = &row->sides[side];

    sums->sum += weight;
    sums->squares += weight * weight / (double)n_runs;
    sums->waiting += (double)(seen.waiting - row->seen.waiting);
    sums->sample_squares += seen.squares - row->seen.squares;
    row->seen = seen;
}

static int read_side(Comparison *comparison, Profile *profile, int side, Error *error)
{
    Histogram *histogram = &comparison->histogram;

    while (profile_next_recording(profile)) {
        uint64_t n_runs = profile->recording->n_summed ?: 1;
        Cost all = {};

        histogram_add_recording(histogram, profile);
        VECTOR_EXTEND(&comparison->rows, histogram->rows.n);
        for (size_t i = 0; i < histogram->rows.n; i++) {
            const Costs *costs = histogram->rows.items[i].by_event;

            add_run(&comparison->rows.items[i], side,
                    comparison->of_totals ? costs->total : costs->self, n_runs);
            cost_add(&all, costs->self);
        }
        add_run(&comparison->all, side, all, n_runs);
    }

    int r = profile_result(profile, error);
    if (r < 0)
        return r;

    ComparedSide *ours = &comparison->sides[side];
    info_copy(&ours->info, &profile->info);
    ours->title = heading_title(profile);
    ours->n_recordings = profile->n_recordings;
    ours->n_parts = profile->ids.n;
    ours->n_filtered_out = profile->n_filtered_out;
    ours->off_cpu_period = (double)ours->info.period;
    if (ours->info.period == 0)
        ours->off_cpu_period = 1e9 / (double)(ours->info.frequency ?: DEFAULT_FREQUENCY);
    return 0;
}

/* Replaces whatever an earlier call has read. */
static int read_sides(Comparison *comparison, Profile *profile, Selection *before, Selection *after,
                      Error *error)
{
    comparison_done(comparison);
    *comparison = (Comparison){ comparison->key, comparison->of_totals, comparison->is_normalized,
                                .wants_means = comparison->wants_means };
    histogram_begin(profile, comparison->key, &comparison->histogram);

    profile_switch(profile, before);
    int r = read_side(comparison, profile, SIDE_BEFORE, error);
    if (r < 0)
        return r;

    profile_switch(profile, after);
    return read_side(comparison, profile, SIDE_AFTER, error);
}

static int check_sides(const Comparison *comparison, Error *error)
{
    const ComparedSide *sides = comparison->sides;

    for (int side = 0; side < N_SIDES; side++)
        if (comparison->all.sides[side].sum == 0 &&
            (!comparison->may_be_empty || sides[side].n_filtered_out > 0))
            return error_set(error, -ENODATA,
                             "there are no samples to compare in the %s selection%s",
                             side == SIDE_BEFORE ? "first" : "second",
                             sides[side].n_filtered_out > 0 ? " that pass the filters" : "");

    if (!event_lists_match(sides[SIDE_BEFORE].info.event, sides[SIDE_AFTER].info.event))
        return error_set(error, -EMEDIUMTYPE,
                         "%s cannot be compared with %s; record the same event on both sides, or "
                         "pick it with --event if they share one",
                         sides[SIDE_BEFORE].info.event, sides[SIDE_AFTER].info.event);
    return 0;
}

/* The sum of the squares of a row's weights. A long wait is one sample, but is measured exactly,
 * so time off the CPU counts as samples of the plain period. */
static double sum_squares(const Comparison *comparison, const RowSums *row, int side)
{
    if (comparison->is_exact)
        return 0;
    return row->sides[side].sample_squares +
           row->sides[side].waiting * comparison->sides[side].off_cpu_period;
}

/* How many standard deviations a normal variable exceeds with this chance. */
static double find_deviations(double chance)
{
    double z = 0;

    while (erfc(z / M_SQRT2) > chance)
        z += 0.01;
    return z;
}

static Change make_change(const Comparison *comparison, const RowSums *row)
{
    double of_sampling = 0, of_runs = 0;
    size_t freedom = 0;
    Change change = {};

    for (int side = 0; side < N_SIDES; side++) {
        double sum = row->sides[side].sum, all = comparison->all.sides[side].sum;
        double sample_weight = comparison->sides[side].sample_weight;
        double scale = comparison->sides[side].scale,
               n = (double)comparison->sides[side].n_recordings;
        size_t others = comparison->sides[side].n_parts - 1;

        /* Each sample is in the row or not, and where a run begins and ends costs one more. The
         * whole is sampled almost exactly, but no two runs are alike. Without several to tell by
         * how much, it is taken to vary as a count of chance events does. So does each row of a
         * heap, whose whole is an estimate too. */
        bool stands_alone = row == &comparison->all || comparison->estimates_whole || all == 0;
        double share = stands_alone ? 0 : sum / all;
        double inside = sum_squares(comparison, row, side);
        double outside = sum_squares(comparison, &comparison->all, side) - inside;

        change.weights[side] = scale * sum;
        of_sampling += scale * scale *
                       (inside * (1 - share) * (1 - share) + outside * share * share +
                        n * sample_weight * sample_weight);
        if (others > 0 && comparison->is_of_means && !comparison->is_normalized) {
            of_runs += MAX(row->sides[side].squares - sum * sum / n, 0) / (double)others / n;
            freedom += others;
        }
    }

    change.noise =
        (row == &comparison->all ? find_deviations(FALSE_ALARM_CHANCE) : comparison->deviations) *
        sqrt(MAX(of_sampling, 0));
    if (freedom > 0)
        change.noise =
            MAX(change.noise, student[MIN(freedom, ELEMENTSOF(student)) - 1] * sqrt(of_runs));
    return change;
}

static void make_changes(Comparison *comparison)
{
    double grains[N_SIDES];
    size_t n_tests = 1;

    for (int side = 0; side < N_SIDES; side++) {
        grains[side] = sum_squares(comparison, &comparison->all, side) /
                       MAX(comparison->all.sides[side].sum, 1);
        comparison->sides[side].sample_weight = grains[side];
    }
    VECTOR_FOREACH(row, &comparison->rows)
        n_tests += row->sides[SIDE_BEFORE].sum / MAX(grains[SIDE_BEFORE], 1) +
                       row->sides[SIDE_AFTER].sum / MAX(grains[SIDE_AFTER], 1) >=
                   SAMPLES_WORTH_TESTING;

    comparison->deviations = find_deviations(FALSE_ALARM_CHANCE / (double)n_tests);
    comparison->whole = make_change(comparison, &comparison->all);
    for (size_t i = 0; i < comparison->rows.n; i++) {
        const HistogramRow *row = &comparison->histogram.rows.items[i];
        Change change = make_change(comparison, &comparison->rows.items[i]);

        change.name = row->name;
        change.function = row->function;
        change.object = row->object;
        if (change.weights[SIDE_BEFORE] + change.weights[SIDE_AFTER] > 0)
            VECTOR_PUSH(&comparison->changes, change);
    }
}

int comparison_make(Comparison *comparison, Profile *profile, Selection *before, Selection *after,
                    Error *error)
{
    ComparedSide *sides = comparison->sides;

    /* Which names need a qualifier is known only when both sides have been read. */
    profile->names.merging = MERGE_BUILDS;
    int r = read_sides(comparison, profile, before, after, error);
    if (r == 0 && names_split_merged(&profile->names))
        r = read_sides(comparison, profile, before, after, error);
    comparison->may_be_empty =
        r == 0 && profile_traits(profile)->is_traced && !comparison->is_normalized;
    if (r == 0)
        r = check_sides(comparison, error);
    if (r < 0)
        return r;

    /* A merge keeps its command only if all had the same. */
    comparison->is_of_means = true;
    ARRAY_FOREACH(side, comparison->sides)
        comparison->is_of_means &= side->n_recordings == 1 || json_length(side->info.command) > 0;
    comparison->is_of_means |= comparison->wants_means;
    ARRAY_FOREACH(side, comparison->sides)
        side->scale = comparison->is_of_means ? 1 / (double)side->n_recordings : 1;
    if (comparison->is_normalized)
        sides[SIDE_AFTER].scale = sides[SIDE_BEFORE].scale *
                                  comparison->all.sides[SIDE_BEFORE].sum /
                                  comparison->all.sides[SIDE_AFTER].sum;

    comparison->is_exact = profile_traits(profile)->has_exact_leaves &&
                           (!comparison->of_totals || comparison->key > HISTOGRAM_OBJECT);
    comparison->estimates_whole = profile_traits(profile)->states_error;
    make_changes(comparison);
    return 0;
}
