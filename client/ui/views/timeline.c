/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view of `report --timeline`: a build's load over time, its processes, its critical path, and
 * what would shorten it. */
#include <math.h>

#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-steps.h"
#include "client/analysis/timeline-stretches.h"
#include "client/formats/json/profile.h"
#include "client/formats/json/timeline.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "common/base/alloc.h"

#define TEXT_PARTS 20
#define JSON_PARTS 100
#define STEP_USEC_MIN 5000
#define BAR_WIDTH 20
#define INDENT_MAX 12
#define PATH_ROWS 15

typedef struct BuildView {
    Build build;
    Findings findings;
} BuildView;

/* A title that starts with '?' is of a column that needs the processes' usage. */
static void add_columns(Table *table, const Timeline *timeline, const char *const *titles)
{
    for (; *titles; titles++)
        if (**titles != '?' || timeline->has_usage)
            table_add_column(table, *titles + (**titles == '?'),
                             titles[1] && **titles ? ALIGN_RIGHT : ALIGN_LEFT);
}

#define ADD_COLUMNS(table, timeline, ...)                                                          \
    add_columns(table, timeline, (const char *[]){ __VA_ARGS__, NULL })

static void add_seconds(Table *table, uint64_t usec)
{
    table_add(table, "%.2f s", usec_to_seconds(usec));
}

static void add_size(Table *table, uint64_t bytes)
{
    table_add(table, "%s", bytes > 0 ? format_size(bytes).text : "-");
}

static const char *title_of(const Timeline *timeline, uint32_t step)
{
    return step ? timeline_step(timeline, step)->title : "-";
}

static void print_table(const char *title, const Table *table, FILE *out)
{
    fprintf(out, "\n%s\n", title);
    table_write(table, out);
}

static void print_summary(const Build *build, size_t n_steps, FILE *out)
{
    static const char *const verdicts[] = {
        [BOTTLENECK_CPU] = "The CPUs were the limit.",
        [BOTTLENECK_STARVED] = "It was starved: it had work for more CPUs than it got.",
        [BOTTLENECK_SERIAL] = "It was serial: it had too little work at a time for the CPUs.",
        [BOTTLENECK_WAITING] = "It was mostly waiting, for something other than a CPU.",
    };
    const Timeline *timeline = &build->timeline;
    double busy = timeline_busy(timeline, 0, timeline->length);

    fprintf(out, "%zu process%s in %s kept %.2f of %u CPU%s busy (%.0f%%)%s.\n", n_steps,
            n_steps == 1 ? "" : "es", format_duration(timeline->length).text, busy, timeline->cpus,
            plural(timeline->cpus), 100 * busy / timeline->cpus,
            timeline->paused_usec > 0 ? " outside of pauses" : "");
    if (!timeline->has_usage)
        return;

    if (verdicts[build->bottleneck])
        fprintf(out, "%s ", verdicts[build->bottleneck]);
    fprintf(out, "Peak memory was %s.\n", format_size(build->peak_bytes).text);
}

static void add_bar(Table *table, const Timeline *timeline, uint64_t start, uint64_t end)
{
    double busy = timeline_busy(timeline, start, end);
    double wanted = busy + timeline_starved(timeline, start, end);
    char bar[BAR_WIDTH + 1] = "";

    memset(bar, '.', BAR_WIDTH);
    memset(bar, '+', (size_t)lround(BAR_WIDTH * wanted / timeline->cpus));
    memset(bar, '#', (size_t)lround(BAR_WIDTH * busy / timeline->cpus));
    table_add(table, "%s", bar);
}

static void print_parallelism(const Timeline *timeline, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    ADD_COLUMNS(&table, timeline, "From", "Busy", "", "?Queued", "?Memory", "Mostly");
    for (size_t i = 0, n = timeline_count_parts(timeline, TEXT_PARTS); i < n; i++) {
        uint64_t start = timeline_part_start(timeline, i, n),
                 end = timeline_part_start(timeline, i + 1, n);
        bool is_paused = start < end && timeline_recorded_usec(timeline, start, end) == 0;

        add_seconds(&table, timeline->offset_usec + start);
        table_add(&table, "%.1f", timeline_busy(timeline, start, end));
        add_bar(&table, timeline, start, end);
        if (timeline->has_usage) {
            table_add(&table, "%.1f", timeline_queued(timeline, start, end));
            add_size(&table, timeline_peak_memory(timeline, start, end));
        }
        table_add(&table, "%s",
                  is_paused ? "[paused]"
                            : title_of(timeline, timeline_main_step(timeline, start, end)));
    }
    print_table("Parallelism", &table, out);
}

static void print_stretches(const Timeline *timeline, const Stretches *stretches, FILE *out)
{
    _cleanup_(table_done) Table table = {};
    bool is_idle = stretches == &timeline->idle;

    if (stretches->n == 0)
        return;

    ADD_COLUMNS(&table, timeline, "Start", "End", "Busy", "Wasted", "Within");
    VECTOR_FOREACH(stretch, stretches) {
        add_seconds(&table, timeline->offset_usec + stretch->start);
        add_seconds(&table, timeline->offset_usec + stretch->end);
        table_add(&table, "%.1f", stretch->busy);
        add_seconds(&table, is_idle ? idle_stretch_waste(timeline, stretch)
                                    : starved_stretch_waste(stretch));
        table_add(&table, "%s", title_of(timeline, stretch->within));
    }
    print_table(is_idle ? "Idle stretches" : "Starved stretches", &table, out);
}

static void print_longest(const Timeline *timeline, FILE *out)
{
    _cleanup_vector_ Steps steps = timeline_longest_steps(timeline);
    _cleanup_(table_done) Table table = {};

    ADD_COLUMNS(&table, timeline, "Own", "CPU", "?Memory", "Start", "End", "PID", "Step");
    while (steps.n > 1 && step_length(steps.items[steps.n - 1]) < STEP_USEC_MIN)
        steps.n--;
    VECTOR_FOREACH(step, &steps) {
        add_seconds(&table, (*step)->own_usec);
        add_seconds(&table, (*step)->work_usec);
        if (timeline->has_usage)
            add_size(&table, (*step)->usage.peak_rss_bytes);
        add_seconds(&table, timeline->offset_usec + (*step)->start);
        add_seconds(&table, timeline->offset_usec + (*step)->end);
        table_add(&table, "%u", (*step)->pid);
        table_add(&table, "%s", (*step)->title);
    }
    print_table("Longest steps", &table, out);
}

static void print_processes(const Timeline *timeline, const Steps *steps, size_t wanted, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    ADD_COLUMNS(&table, timeline, "Start", "End", "CPU", "?Queued", "?Memory", "?Exit", "PID",
                "Command");
    for (size_t i = 0; i < MIN(wanted, steps->n); i++) {
        const Step *step = steps->items[i];

        table_add(&table, "%.3f s", timeline_seconds(timeline, step->start));
        table_add(&table, "%.3f s", timeline_seconds(timeline, step->end));
        table_add(&table, "%.3f s", usec_to_seconds(step->work_usec));
        if (timeline->has_usage) {
            table_add(&table, "%.3f s", usec_to_seconds(step->queued_usec));
            add_size(&table, step->usage.peak_rss_bytes);
            table_add(&table, "%s",
                      step->exit_status < 0 ? "-" : format_id(step->exit_status).text);
        }
        table_add(&table, "%u", step->pid);
        table_add(&table, step->command ? "%*s%s" : "%*s[%s]", (int)MIN(step->depth, INDENT_MAX),
                  "", step->command ?: step->name);
    }
    print_table("Processes", &table, out);
    print_rows_left_out(steps->n - MIN(wanted, steps->n), out);
}

static void print_critical_path(const Build *build, FILE *out)
{
    const Timeline *timeline = &build->timeline;
    _cleanup_vector_ CriticalPath outline =
        critical_path_outline(&build->critical_path, timeline, PATH_ROWS);
    _cleanup_(table_done) Table table = {};

    if (build->critical_path.n < 2)
        return;

    ADD_COLUMNS(&table, timeline, "From", "Time", "Share", "Steps", "Step");
    VECTOR_FOREACH(row, &outline) {
        add_seconds(&table, timeline->offset_usec + row->start);
        add_seconds(&table, row->usec);
        table_add(&table, "%s", format_share(row->usec, timeline->length).text);
        table_add(&table, "%u", row->n_steps);
        table_add(&table, "%s", title_of(timeline, row->step));
    }
    print_table("Critical path", &table, out);
}

static void print_estimates(const Build *build, FILE *out)
{
    const Timeline *timeline = &build->timeline;
    _cleanup_free_ char *here =
        must_asprintf("On %u CPU%s", timeline->cpus, plural(timeline->cpus));
    _cleanup_(table_done) Table table = {};

    if (build->estimates.n == 0)
        return;

    ADD_COLUMNS(&table, timeline, "-j", here, "On enough CPUs", "Memory", "");
    VECTOR_FOREACH(estimate, &build->estimates) {
        table_add(&table, "%u", estimate->n_jobs);
        add_seconds(&table, estimate->usec);
        add_seconds(&table, estimate->unlimited_usec);
        add_size(&table, estimate->peak_bytes);
        table_add(&table, "%s", estimate->n_jobs == build->jobs.n_slots ? "as recorded" : "");
    }
    print_table("Estimates", &table, out);
    fputs("These assume that nothing else runs, that each job takes the CPU time that it took\n"
          "here and has its peak memory throughout, and that a job needs only those which it\n"
          "was seen to wait for or whose files it names.\n",
          out);
    if (build->jobs.n_slots == 1)
        fputs("At -j1 no such wait shows, so the times for more jobs may be far too low.\n", out);
}

static void print_findings(const BuildView *view, FILE *out)
{
    _cleanup_(table_done) Table table = { .is_never_cut = true };

    if (view->findings.n == 0)
        return;

    ADD_COLUMNS(&table, &view->build.timeline, "Up to", "Change");
    VECTOR_FOREACH(finding, &view->findings) {
        add_seconds(&table, finding->usec);
        table_add(&table, "%s", finding->text);
    }
    print_table("What would save most", &table, out);
}

/* Takes over ELEMENT. As objects, all processes at once would take many times the timeline's
 * memory. */
static void print_element(json_object *element, size_t index, FILE *out)
{
    fprintf(out, "%s%s", index > 0 ? ",\n" : "", json_format(element));
    json_object_put(element);
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const BuildView *view = data;
    const Timeline *timeline = &view->build.timeline;
    _cleanup_json_ json_object *json = heading_to_json(profile);
    _cleanup_vector_ Steps steps = timeline_steps_by_start(timeline);

    timeline_to_json(timeline, JSON_PARTS, json);
    build_to_json(&view->build, &view->findings, json);

    const char *head = json_format(json);
    fprintf(out, "%.*s,\"criticalPath\":[", (int)strlen(head) - 1, head);
    for (size_t i = 0; i < view->build.critical_path.n; i++) {
        const PathStep *part = &view->build.critical_path.items[i];
        json_object *step = timeline_step_to_json(timeline, timeline_step(timeline, part->step));

        json_set_number(step, "pathSeconds", usec_to_seconds(part->usec));
        print_element(step, i, out);
    }
    fputs("],\"processes\":[", out);
    for (size_t i = 0; i < MIN(count_rows_wanted(spec), steps.n); i++)
        print_element(timeline_step_to_json(timeline, steps.items[i]), i, out);
    fputs("]}\n", out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const BuildView *view = data;
    const Timeline *timeline = &view->build.timeline;
    _cleanup_vector_ Steps steps = timeline_steps_by_start(timeline);

    heading_print(profile, out);
    if (steps.n == 0 && explain_no_samples(profile, out))
        return;

    print_summary(&view->build, steps.n, out);
    print_parallelism(timeline, out);
    print_stretches(timeline, &timeline->idle, out);
    print_stretches(timeline, &timeline->starved, out);
    if (timeline->idle.n + timeline->starved.n == 0)
        fputs("\nIdle stretches\nNone: three quarters of the CPUs were busy throughout.\n", out);
    print_longest(timeline, out);
    print_processes(timeline, &steps, count_rows_wanted(spec), out);
    print_critical_path(&view->build, out);
    print_estimates(&view->build, out);
    print_findings(view, out);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    BuildView *view = data;

    int r = build_read(profile, &view->build, error);
    if (r < 0)
        return r;

    view->findings = findings_make(&view->build);
    return 0;
}

static void data_done(void *data)
{
    BuildView *view = data;

    findings_done(&view->findings);
    build_done(&view->build);
}

const View view_timeline = { sizeof(BuildView), read_profile, print_as_text, print_as_json,
                             data_done };
