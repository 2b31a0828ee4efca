/* A build by time: its parallelism, its idle stretches, its longest steps and all its processes. */
#include "client/ui/views/timeline.h"

#include <math.h>

#include "client/ui/views/parts.h"
#include "client/ui/views/views.h"
#include "client/util/format.h"

#define TEXT_PARTS 20
#define JSON_PARTS 100
#define PART_USEC_MIN 10000
#define LONGEST_STEPS 10
#define STEP_USEC_MIN 5000
#define BAR_WIDTH 20
#define INDENT_MAX 12

typedef VECTOR(const Step *) Steps;

static double seconds(uint64_t usec)
{
    return (double)usec / 1e6;
}

static double timestamp(const Timeline *timeline, uint64_t usec)
{
    return seconds(timeline->offset_usec + usec);
}

static size_t count_parts(const Timeline *timeline, size_t wanted)
{
    return MAX(MIN(wanted, timeline->length / PART_USEC_MIN), 1);
}

static uint64_t part_start(const Timeline *timeline, size_t index, size_t n)
{
    return index == n ? timeline->length : timeline->length / n * index;
}

static int compare_starts(const void *left, const void *right)
{
    const Step *a = *(const Step *const *)left, *b = *(const Step *const *)right;

    return COMPARE(a->start, b->start) ?: COMPARE(a, b);
}

/* One that works beside its children is as long as it has used a CPU. */
static uint64_t length_of(const Step *step)
{
    return MAX(step->own_usec, MIN(step->cpu_usec, step->end - step->start));
}

static int compare_lengths(const void *left, const void *right)
{
    const Step *a = *(const Step *const *)left, *b = *(const Step *const *)right;

    return COMPARE(length_of(b), length_of(a)) ?: COMPARE(a, b);
}

static Steps list_steps(const Timeline *timeline, int (*compare)(const void *, const void *))
{
    Steps steps = {};

    VECTOR_FOREACH(step, &timeline->steps)
        if (step->is_shown)
            VECTOR_PUSH(&steps, step);
    VECTOR_SORT(&steps, compare);
    return steps;
}

static json_object *span_to_json(const Timeline *timeline, uint64_t start, uint64_t end)
{
    json_object *json = json_new_object();

    json_set_number(json, "start", timestamp(timeline, start));
    json_set_number(json, "end", timestamp(timeline, end));
    return json;
}

json_object *timeline_step_to_json(const Timeline *timeline, const Step *step)
{
    json_object *json = span_to_json(timeline, step->start, step->end);

    json_set_integer(json, "id", step - timeline->steps.items + 1);
    json_set(json, "parent", NULL);
    if (step->parent)
        json_set_integer(json, "parent", step->parent);
    json_set_integer(json, "pid", step->pid);
    json_set_text(json, "name", step->name);
    json_set_text(json, "title", step->title);
    json_set_text(json, "command", step->command);
    json_set_number(json, "cpuSeconds", seconds(step->cpu_usec));
    json_set_number(json, "ownSeconds", seconds(step->own_usec));
    return json;
}

static json_object *steps_to_json(const Timeline *timeline,
                                  int (*compare)(const void *, const void *), size_t n)
{
    _cleanup_vector_ Steps steps = list_steps(timeline, compare);
    json_object *array = json_new_array();

    for (size_t i = 0; i < MIN(n, steps.n); i++)
        json_append(array, timeline_step_to_json(timeline, steps.items[i]));
    return array;
}

void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json)
{
    json_object *parts = json_new_array(), *idle_periods = json_new_array();

    for (size_t i = 0, n = count_parts(timeline, n_parts); i < n; i++) {
        uint64_t start = part_start(timeline, i, n), end = part_start(timeline, i + 1, n);
        json_object *part = span_to_json(timeline, start, end);

        json_set_number(part, "busy", timeline_busy(timeline, start, end));
        json_append(parts, part);
    }
    VECTOR_FOREACH(period, &timeline->idle_periods) {
        json_object *one = span_to_json(timeline, period->start, period->end);

        json_set_number(one, "busy", period->busy);
        json_set(one, "within",
                 period->within
                     ? timeline_step_to_json(timeline, &timeline->steps.items[period->within - 1])
                     : NULL);
        json_append(idle_periods, one);
    }

    json_set_number(json, "wallSeconds", seconds(timeline->length));
    json_set_integer(json, "cpuCount", timeline->cpus);
    json_set_number(json, "busy", timeline_busy(timeline, 0, timeline->length));
    json_set(json, "parallelism", parts);
    json_set(json, "idle", idle_periods);
    json_set(json, "longest", steps_to_json(timeline, compare_lengths, LONGEST_STEPS));
}

static void add_columns(Table *table, const char *const *titles)
{
    for (; *titles; titles++)
        table_add_column(table, *titles, titles[1] && **titles ? ALIGN_RIGHT : ALIGN_LEFT);
}

static void add_seconds(Table *table, uint64_t usec)
{
    table_add(table, "%.2f s", seconds(usec));
}

static const char *title_of(const Timeline *timeline, uint32_t step)
{
    return step ? timeline->steps.items[step - 1].title : "-";
}

static void print_parallelism(const Timeline *timeline)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "From", "Busy", "", "Mostly", NULL });
    for (size_t i = 0, n = count_parts(timeline, TEXT_PARTS); i < n; i++) {
        uint64_t start = part_start(timeline, i, n), end = part_start(timeline, i + 1, n);
        double busy = timeline_busy(timeline, start, end);
        char bar[BAR_WIDTH + 1] = "";

        memset(bar, '.', BAR_WIDTH);
        memset(bar, '#', (size_t)lround(BAR_WIDTH * busy / timeline->cpus));
        add_seconds(&table, timeline->offset_usec + start);
        table_add(&table, "%.1f", busy);
        table_add(&table, "%s", bar);
        table_add(&table, "%s", title_of(timeline, timeline_main_step(timeline, start, end)));
    }
    puts("\nParallelism");
    table_print(&table);
}

static void print_idle_periods(const Timeline *timeline)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Start", "End", "Busy", "Wasted", "Within", NULL });
    VECTOR_FOREACH(period, &timeline->idle_periods) {
        add_seconds(&table, timeline->offset_usec + period->start);
        add_seconds(&table, timeline->offset_usec + period->end);
        table_add(&table, "%.1f", period->busy);
        table_add(&table, "%.2f s",
                  seconds(period->end - period->start) * (1 - period->busy / timeline->cpus));
        table_add(&table, "%s", title_of(timeline, period->within));
    }
    puts("\nIdle stretches");
    if (timeline->idle_periods.n == 0)
        puts("None: three quarters of the CPUs were busy throughout.");
    else
        table_print(&table);
}

static void print_longest(const Timeline *timeline)
{
    _cleanup_vector_ Steps steps = list_steps(timeline, compare_lengths);
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Own", "CPU", "Start", "End", "PID", "Step", NULL });
    steps.n = MIN(steps.n, LONGEST_STEPS);
    while (steps.n > 1 && length_of(steps.items[steps.n - 1]) < STEP_USEC_MIN)
        steps.n--;
    VECTOR_FOREACH(step, &steps) {
        add_seconds(&table, (*step)->own_usec);
        add_seconds(&table, (*step)->cpu_usec);
        add_seconds(&table, timeline->offset_usec + (*step)->start);
        add_seconds(&table, timeline->offset_usec + (*step)->end);
        table_add(&table, "%u", (*step)->pid);
        table_add(&table, "%s", (*step)->title);
    }
    puts("\nLongest steps");
    table_print(&table);
}

static void print_processes(const Timeline *timeline, const Steps *steps, size_t wanted)
{
    _cleanup_(table_done) Table table = {};

    add_columns(&table, (const char *[]){ "Start", "End", "CPU", "PID", "Command", NULL });
    for (size_t i = 0; i < MIN(wanted, steps->n); i++) {
        const Step *step = steps->items[i];

        table_add(&table, "%.3f s", timestamp(timeline, step->start));
        table_add(&table, "%.3f s", timestamp(timeline, step->end));
        table_add(&table, "%.3f s", seconds(step->cpu_usec));
        table_add(&table, "%u", step->pid);
        table_add(&table, step->command ? "%*s%s" : "%*s[%s]", (int)MIN(step->depth, INDENT_MAX),
                  "", step->command ?: step->name);
    }
    puts("\nProcesses");
    table_print(&table);
    print_rows_left_out(steps->n - MIN(wanted, steps->n));
}

/* As objects, all processes at once would take many times the timeline's memory. */
static void print_as_json(const Profile *profile, const Timeline *timeline, size_t wanted)
{
    _cleanup_json_ json_object *json = heading_to_json(profile);
    _cleanup_vector_ Steps steps = list_steps(timeline, compare_starts);

    timeline_to_json(timeline, JSON_PARTS, json);

    const char *head = json_format(json);
    printf("%.*s,\"processes\":[", (int)strlen(head) - 1, head);
    for (size_t i = 0; i < MIN(wanted, steps.n); i++) {
        _cleanup_json_ json_object *step = timeline_step_to_json(timeline, steps.items[i]);
        printf("%s%s", i > 0 ? ",\n" : "", json_format(step));
    }
    puts("]}");
}

int view_timeline(const Options *options, Profile *profile, Error *error)
{
    _cleanup_(timeline_done) Timeline timeline = {};

    int r = timeline_read(profile, &timeline, error);
    if (r < 0)
        return r;

    if (options->json) {
        print_as_json(profile, &timeline, count_rows_wanted(options));
        return 0;
    }

    _cleanup_vector_ Steps steps = list_steps(&timeline, compare_starts);
    double busy = timeline_busy(&timeline, 0, timeline.length);

    heading_print(profile);
    if (steps.n == 0 && explain_no_samples(profile))
        return 0;

    printf("%zu process%s in %s kept %.2f of %u CPU%s busy (%.0f%%).\n", steps.n,
           steps.n == 1 ? "" : "es", format_duration(timeline.length).text, busy, timeline.cpus,
           plural(timeline.cpus), 100 * busy / timeline.cpus);
    print_parallelism(&timeline);
    print_idle_periods(&timeline);
    print_longest(&timeline);
    print_processes(&timeline, &steps, count_rows_wanted(options));
    return 0;
}
