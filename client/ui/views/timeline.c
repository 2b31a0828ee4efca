/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view of `report --timeline`: a build's parallelism, its idle periods, its longest steps and
 * all its processes. */

#include <math.h>

#include "client/analysis/timeline-steps.h"
#include "client/formats/json/timeline.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"

#define TEXT_PARTS 20
#define JSON_PARTS 100

#define STEP_USEC_MIN 5000
#define BAR_WIDTH 20
#define INDENT_MAX 12

static void add_columns(Table *table, const char *const *titles)
{
    for (; *titles; titles++)
        table_add_column(table, *titles, titles[1] && **titles ? ALIGN_RIGHT : ALIGN_LEFT);
}

static void add_seconds(Table *table, uint64_t usec)
{
    table_add(table, "%.2f s", usec_to_seconds(usec));
}

static const char *title_of(const Timeline *timeline, uint32_t step)
{
    return step ? timeline->steps.items[step - 1].title : "-";
}

static void print_parallelism(const Timeline *timeline, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "From", "Busy", "", "Mostly", NULL });
    for (size_t i = 0, n = timeline_count_parts(timeline, TEXT_PARTS); i < n; i++) {
        uint64_t start = timeline_part_start(timeline, i, n),
                 end = timeline_part_start(timeline, i + 1, n);
        double busy = timeline_busy(timeline, start, end);
        char bar[BAR_WIDTH + 1] = "";

        memset(bar, '.', BAR_WIDTH);
        memset(bar, '#', (size_t)lround(BAR_WIDTH * busy / timeline->cpus));
        add_seconds(&table, timeline->offset_usec + start);
        table_add(&table, "%.1f", busy);
        table_add(&table, "%s", bar);
        table_add(&table, "%s", title_of(timeline, timeline_main_step(timeline, start, end)));
    }
    fputs("\nParallelism\n", out);
    table_write(&table, out);
}

static void print_idle_periods(const Timeline *timeline, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Start", "End", "Busy", "Wasted", "Within", NULL });
    VECTOR_FOREACH(period, &timeline->idle_periods) {
        add_seconds(&table, timeline->offset_usec + period->start);
        add_seconds(&table, timeline->offset_usec + period->end);
        table_add(&table, "%.1f", period->busy);
        table_add(&table, "%.2f s",
                  usec_to_seconds(period->end - period->start) *
                      (1 - period->busy / timeline->cpus));
        table_add(&table, "%s", title_of(timeline, period->within));
    }
    fputs("\nIdle stretches\n", out);
    if (timeline->idle_periods.n == 0)
        fputs("None: three quarters of the CPUs were busy throughout.\n", out);
    else
        table_write(&table, out);
}

static void print_longest(const Timeline *timeline, FILE *out)
{
    _cleanup_vector_ Steps steps = timeline_longest_steps(timeline);
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Own", "CPU", "Start", "End", "PID", "Step", NULL });
    while (steps.n > 1 && step_length(steps.items[steps.n - 1]) < STEP_USEC_MIN)
        steps.n--;
    VECTOR_FOREACH(step, &steps) {
        add_seconds(&table, (*step)->own_usec);
        add_seconds(&table, (*step)->cpu_usec);
        add_seconds(&table, timeline->offset_usec + (*step)->start);
        add_seconds(&table, timeline->offset_usec + (*step)->end);
        table_add(&table, "%u", (*step)->pid);
        table_add(&table, "%s", (*step)->title);
    }
    fputs("\nLongest steps\n", out);
    table_write(&table, out);
}

static void print_processes(const Timeline *timeline, const Steps *steps, size_t wanted, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Start", "End", "CPU", "PID", "Command", NULL });
    for (size_t i = 0; i < MIN(wanted, steps->n); i++) {
        const Step *step = steps->items[i];

        table_add(&table, "%.3f s", timeline_seconds(timeline, step->start));
        table_add(&table, "%.3f s", timeline_seconds(timeline, step->end));
        table_add(&table, "%.3f s", usec_to_seconds(step->cpu_usec));
        table_add(&table, "%u", step->pid);
        table_add(&table, step->command ? "%*s%s" : "%*s[%s]", (int)MIN(step->depth, INDENT_MAX),
                  "", step->command ?: step->name);
    }
    fputs("\nProcesses\n", out);
    table_write(&table, out);
    print_rows_left_out(steps->n - MIN(wanted, steps->n), out);
}

/* As objects, all processes at once would take many times the timeline's memory. */
static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Timeline *timeline = data;
    size_t wanted = count_rows_wanted(spec);
    _cleanup_json_ json_object *json = heading_to_json(profile);
    _cleanup_vector_ Steps steps = timeline_steps_by_start(timeline);

    timeline_to_json(timeline, JSON_PARTS, json);

    const char *head = json_format(json);
    fprintf(out, "%.*s,\"processes\":[", (int)strlen(head) - 1, head);
    for (size_t i = 0; i < MIN(wanted, steps.n); i++) {
        _cleanup_json_ json_object *step = timeline_step_to_json(timeline, steps.items[i]);
        fprintf(out, "%s%s", i > 0 ? ",\n" : "", json_format(step));
    }
    fputs("]}\n", out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Timeline *timeline = data;

    _cleanup_vector_ Steps steps = timeline_steps_by_start(timeline);
    double busy = timeline_busy(timeline, 0, timeline->length);

    heading_print(profile, out);
    if (steps.n == 0 && explain_no_samples(profile, out))
        return;

    fprintf(out, "%zu process%s in %s kept %.2f of %u CPU%s busy (%.0f%%).\n", steps.n,
            steps.n == 1 ? "" : "es", format_duration(timeline->length).text, busy, timeline->cpus,
            plural(timeline->cpus), 100 * busy / timeline->cpus);
    print_parallelism(timeline, out);
    print_idle_periods(timeline, out);
    print_longest(timeline, out);
    print_processes(timeline, &steps, count_rows_wanted(spec), out);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    return timeline_read(profile, data, error);
}

static void data_done(void *data)
{
    timeline_done(data);
}

const View view_timeline = { sizeof(Timeline), read_profile, print_as_text, print_as_json,
                             data_done };
