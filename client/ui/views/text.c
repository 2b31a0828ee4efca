/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/views/text.h"

#include <inttypes.h>
#include <math.h>

#include "client/analysis/summary.h"
#include "client/util/format.h"
#include "client/util/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"

void heading_print(const Profile *profile, FILE *out)
{
    _cleanup_free_ char *title = heading_title(profile), *totals = heading_totals(profile);
    _cleanup_free_ char *safe_title = text_escape(title), *safe_totals = text_escape(totals);
    _cleanup_free_ char *selected = heading_selected(profile);

    _cleanup_free_ char *weight = heading_weight(profile);

    fprintf(out, "%s\n", safe_title);
    print_wrapped(out, safe_totals, 0, 0, terminal_columns(out));
    if (selected)
        fprintf(out, "%s\n", selected);
    if (weight)
        fprintf(out, "%s\n", weight);
    putc('\n', out);
}

bool explain_no_samples(const Profile *profile, FILE *out)
{
    const SampleFilter *filter = &profile->selection->filter;

    if (profile->info.totals.samples > 0)
        return false;

    if (profile->n_filtered_out == 0)
        fputs(profile->info.state == RECORDING_RUNNING
                  ? "No samples yet. They are stored every second.\n"
                  : "No samples. The target was idle or too brief, or the event did not occur.\n",
              out);
    else if (filter_needs_origins(filter))
        fputs("No sample matches. --by user, unit or cgroup shows whose there are.\n", out);
    else if (filter->functions.n > 0 && !profile->shows_inlined)
        fputs("No sample passes every filter. A function that was inlined needs --inline, and one "
              "of a stripped binary --debug-dir.\n",
              out);
    else
        fputs("No sample matches. Without the filter, --by shows what there is.\n", out);
    return true;
}

size_t count_rows_wanted(const ViewSpec *spec)
{
    uint64_t limit = spec->limit == NO_LIMIT_GIVEN ? spec->default_limit : spec->limit;

    return limit ?: SIZE_MAX;
}

void print_rows_left_out(size_t n, FILE *out)
{
    if (n > 0)
        fprintf(out, "\n%zu more; --limit 0 prints all.\n", n);
}

uint64_t min_weight(const ViewSpec *spec, double default_percent, Cost all)
{
    double percent = spec->min_percent >= 0 ? spec->min_percent : default_percent;

    return (uint64_t)MIN(ceil((double)all.weight * percent / 100), 0x1p63);
}

void table_add_share(Table *table, uint64_t weight, Cost all)
{
    table_add(table, "%.2f%%", 100 * cost_share(weight, all));
}

void table_add_state_columns(Table *table, const Profile *profile)
{
    if (profile_traits(profile)->has_thread_states) {
        table_add_column(table, "Running", ALIGN_RIGHT);
        table_add_column(table, "Blocked", ALIGN_RIGHT);
        table_add_column(table, "Preempted", ALIGN_RIGHT);
    }
}

void table_add_states(Table *table, const Profile *profile, Cost cost, Cost all)
{
    if (profile_traits(profile)->has_thread_states) {
        table_add_share(table, cost.weight - cost.waiting, all);
        table_add_share(table, cost.waiting - cost.preempted, all);
        table_add_share(table, cost.preempted, all);
    }
}

void table_add_weight_columns(Table *table, const Profile *profile)
{
    table_add_column(table, profile_traits(profile)->weight_title ?: "Time", ALIGN_RIGHT);
    if (profile_traits(profile)->states_error)
        table_add_column(table, "Error", ALIGN_RIGHT);
}

void table_add_weight(Table *table, const Profile *profile, Cost cost, Cost all)
{
    const EventTraits *traits = profile_traits(profile);

    table_add(table, "%s", format_weight(traits, cost.weight).text);
    if (traits->states_error)
        table_add(table, "±%s", format_weight(traits, cost_error(cost, all)).text);
}
