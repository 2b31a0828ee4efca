/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What `diff` prints. */
#include "client/ui/views/comparison.h"

#include <math.h>

#include "client/analysis/grouping.h"
#include "client/formats/json/comparison.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "client/util/terminal.h"
#include "common/base/text.h"

#define ROLE_WIDTH 8

static const char *key_title(const ViewSpec *spec, HistogramKey key)
{
    switch (key) {
    case HISTOGRAM_OBJECT:
        return "Object";
    case HISTOGRAM_PROCESS:
        return "Process";
    case HISTOGRAM_THREAD_NAME:
        return "Thread";
    case HISTOGRAM_SOURCE:
        return "Source";
    case HISTOGRAM_SYSCALL:
        return "System call";
    case HISTOGRAM_PATH:
        return "Path";
    case HISTOGRAM_WAKER:
        return "Waker";
    case HISTOGRAM_GROUP:
        return grouping_label(spec->by) ? "Label" : "Host";
    default:
        return "Function";
    }
}

/* Infinite for a row that one side lacks. */
static double size_of_ratio(const Change *change)
{
    return fabs(log(change->weights[SIDE_AFTER]) - log(change->weights[SIDE_BEFORE]));
}

static int compare_differences(const void *left, const void *right)
{
    const Change *a = left, *b = right;

    return COMPARE(change_is_significant(b), change_is_significant(a))
               ?: COMPARE(fabs(change_difference(b)), fabs(change_difference(a))) ?: strcmp(a->name, b->name);
}

/* Among those that are noise, the largest ratios are of single samples. */
static int compare_ratios(const void *left, const void *right)
{
    const Change *a = left, *b = right;
    int order = change_is_significant(a) && change_is_significant(b)
                    ? COMPARE(size_of_ratio(b), size_of_ratio(a))
                    : 0;

    return order ?: compare_differences(a, b);
}

/* In one unit throughout, so that the columns can be read down. */
static void add_weight(Table *table, const Profile *profile, const Comparison *comparison,
                       const char *sign, double weight)
{
    double whole = comparison->whole.weights[SIDE_BEFORE];

    if (comparison->is_normalized)
        table_add(table, "%s%.2f%%", sign, 100 * weight / whole);
    else if (!profile_is_in_time(profile) || profile_traits(profile)->is_traced)
        table_add(table, "%s%s", sign,
                  format_weight(profile_traits(profile), (uint64_t)MIN(weight + 0.5, 0x1p63)).text);
    else if (whole < 1e10)
        table_add(table, "%s%.0f ms", sign, weight / 1e6);
    else
        table_add(table, "%s%.2f s", sign, weight / 1e9);
}

static void add_change(Table *table, const ViewSpec *spec, const Profile *profile,
                       const Comparison *comparison, const Change *change)
{
    double before = change->weights[SIDE_BEFORE], after = change->weights[SIDE_AFTER];
    _cleanup_free_ char *function =
        change->function ? function_shown_name(&profile->names, change->function) : NULL;

    add_weight(table, profile, comparison, "", before);
    add_weight(table, profile, comparison, "", after);
    if (!spec->shows_ratio)
        add_weight(table, profile, comparison, after < before ? "-" : "+", fabs(after - before));
    if (before == 0 || after == 0)
        table_add(table, before == 0 ? "new" : "gone");
    else if (spec->shows_ratio)
        table_add(table, "%.3f", after / before);
    else
        table_add(table, "%+.1f%%", 100 * (after / before - 1));
    add_weight(table, profile, comparison, "±", change->noise);
    table_add(table, "%s",
              !change_is_significant(change) ? "noise"
              : after > before               ? "more"
                                             : "less");
    table_add(table, "%s", function ?: change->name ?: "[all]");
}

static void print_side(const char *role, const ComparedSide *side, FILE *out)
{
    _cleanup_free_ char *totals = format_totals(&side->info);
    _cleanup_free_ char *safe_title = text_escape(side->title), *safe_totals = text_escape(totals);

    fprintf(out, "%-*s%s\n%*s", ROLE_WIDTH, role, safe_title, ROLE_WIDTH, "");
    print_wrapped(out, safe_totals, ROLE_WIDTH, ROLE_WIDTH, terminal_columns(out));
}

static void print_as_text(const ViewSpec *spec, const Profile *profile,
                          const Comparison *comparison, FILE *out)
{
    _cleanup_(table_done) Table table = {};
    size_t n = MIN(count_rows_wanted(spec), comparison->changes.n);

    print_side("Before", &comparison->sides[SIDE_BEFORE], out);
    print_side("After", &comparison->sides[SIDE_AFTER], out);
    if (comparison->sides[SIDE_BEFORE].n_recordings + comparison->sides[SIDE_AFTER].n_recordings >
        2)
        fputs(comparison->is_of_means
                  ? "The figures are means of the runs.\n"
                  : "The figures are sums, as the recordings are not all of one command.\n",
              out);
    putc('\n', out);

    table_add_column(&table, "Before", ALIGN_RIGHT);
    table_add_column(&table, "After", ALIGN_RIGHT);
    if (!spec->shows_ratio)
        table_add_column(&table, "Difference", ALIGN_RIGHT);
    table_add_column(&table, spec->shows_ratio ? "Ratio" : "Change", ALIGN_RIGHT);
    table_add_column(&table, "Noise", ALIGN_RIGHT);
    table_add_column(&table, "Verdict", ALIGN_LEFT);
    table_add_column(&table, key_title(spec, comparison->key), ALIGN_LEFT);

    if (!comparison->is_normalized)
        add_change(&table, spec, profile, comparison, &comparison->whole);
    for (size_t i = 0; i < n; i++)
        add_change(&table, spec, profile, comparison, &comparison->changes.items[i]);
    table_write(&table, out);
    print_rows_left_out(comparison->changes.n - n, out);
}

void comparison_print(const ViewSpec *spec, const Profile *profile, Comparison *comparison,
                      FILE *out)
{
    VECTOR_SORT(&comparison->changes, spec->shows_ratio ? compare_ratios : compare_differences);
    if (spec->as_json)
        write_json_line(comparison_to_json(profile, comparison, count_rows_wanted(spec)), out);
    else
        print_as_text(spec, profile, comparison, out);
}
