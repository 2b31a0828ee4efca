/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A table with one row for each function, line, process or other key. */
#include <inttypes.h>
#include <strings.h>

#include "client/analysis/grouping.h"
#include "client/analysis/histogram.h"
#include "client/ui/views/hints.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "common/base/clock.h"

/* The second table of a profile with scripts has at most this many rows. */
#define SCRIPT_ROWS 15

typedef struct Grouping {
    const char *name;
    HistogramKey key;
    bool has_total;
    const char *numbers[3]; /* titles of the columns that follow the costs */
    const char *texts[4];
    void (*add_cells)(Table *table, const Profile *profile, const HistogramRow *row);
} Grouping;

typedef struct FlatTable {
    const Grouping *grouping;
    Histogram histogram;
    size_t n_shown;    /* of its rows */
    Histogram scripts; /* by script function, each with the native time below it as its own */
} FlatTable;

static void add_number(Table *table, uint32_t number)
{
    table_add(table, "%s", number ? format_id(number).text : "-");
}

static void add_function(Table *table, const Profile *profile, const HistogramRow *row)
{
    _cleanup_free_ char *title =
        row->function ? function_title(&profile->names, row->function) : NULL;

    table_add(table, "%s",
              row->function ? function_object_name(&profile->names, row->function) : "-");
    table_add(table, "%s", title ?: row->name);
}

static void add_line(Table *table, const Profile *profile, const HistogramRow *row)
{
    table_add(table, "%s", row->file ? basename(row->name) : "-");
    add_function(table, profile, row);
}

static void add_name(Table *table, const Profile *profile, const HistogramRow *row)
{
    table_add(table, "%s", row->name);
}

static void add_process(Table *table, const Profile *profile, const HistogramRow *row)
{
    add_number(table, row->processes);
    add_number(table, row->pid);
    table_add(table, "%s", row->name);
}

static void add_source(Table *table, const Profile *profile, const HistogramRow *row)
{
    add_number(table, row->compiles);
    table_add(table, "%s", row->peak_rss_bytes ? format_size(row->peak_rss_bytes).text : "-");
    table_add(table, "%s", row->name);
}

static void add_thread(Table *table, const Profile *profile, const HistogramRow *row)
{
    add_number(table, row->pid);
    add_number(table, row->tid);
    table_add(table, "%s", row->name);
}

static void add_cpu(Table *table, const Profile *profile, const HistogramRow *row)
{
    table_add(table, "%u", row->cpu);
}

static const Grouping groupings[] = {
    { "function", HISTOGRAM_FUNCTION, true, {}, { "Object", "Function" }, add_function },
    { "line", HISTOGRAM_LINE, true, {}, { "Line", "Object", "Function" }, add_line },
    { "object", HISTOGRAM_OBJECT, true, {}, { "Object" }, add_name },
    { "process", HISTOGRAM_PROCESS, true, { "Count", "PID" }, { "Process" }, add_process },
    { "source", HISTOGRAM_SOURCE, false, { "Compiles", "Memory" }, { "Source" }, add_source },
    { "syscall", HISTOGRAM_SYSCALL, false, {}, { "System call" }, add_name },
    { "path", HISTOGRAM_PATH, false, {}, { "Path" }, add_name },
    { "waker", HISTOGRAM_WAKER, false, {}, { "Waker" }, add_name },
    { "thread", HISTOGRAM_THREAD, false, { "PID", "TID" }, { "Thread" }, add_thread },
    { "thread-name", HISTOGRAM_THREAD_NAME, false, {}, { "Thread" }, add_name },
    { "cpu", HISTOGRAM_CPU, false, { "CPU" }, {}, add_cpu },
    { "user", HISTOGRAM_USER, false, {}, { "User" }, add_name },
    { "unit", HISTOGRAM_UNIT, false, {}, { "Unit" }, add_name },
    { "cgroup", HISTOGRAM_CGROUP, false, {}, { "Cgroup" }, add_name },
    { "host", HISTOGRAM_GROUP, false, {}, { "Host" }, add_name },
};

static json_object *events_to_json(const Profile *profile, const Histogram *histogram,
                                   const HistogramRow *row)
{
    json_object *events = json_new_array();

    for (uint32_t i = 0; i < histogram->n_events; i++) {
        json_object *json = json_new_object();

        json_set_text(json, "event", interner_text(&profile->events, i + 1));
        json_set_costs(json, profile, &row->by_event[i], histogram->all[i]);
        json_append(events, json);
    }
    return events;
}

static json_object *row_to_json(const Profile *profile, const Histogram *histogram,
                                const HistogramRow *row)
{
    json_object *json = json_new_object();

    json_set_text(json, "name", row->name ?: format_id(row->cpu).text);
    json_set_costs(json, profile, row->by_event, histogram->all[0]);
    if (histogram->n_events > 1)
        json_set(json, "events", events_to_json(profile, histogram, row));

    if (row->has_uid)
        json_set_integer(json, "uid", row->uid);
    if (row->object)
        json_set_object(json, profile_object(profile, row->object));
    if (row->function && names_function(&profile->names, row->function)->is_inlined)
        json_set_boolean(json, "inlined", true);
    if (row->function && histogram->key == HISTOGRAM_LINE)
        json_set_text(json, "function", names_function(&profile->names, row->function)->name);
    if (row->file) {
        json_set_text(json, "file", interner_text(&profile->names.files, row->file));
        json_set_integer(json, "line", row->line);
    }
    if (histogram->key == HISTOGRAM_SOURCE) {
        json_set_integer(json, "compiles", row->compiles);
        json_set(json, "peakRssBytes",
                 row->peak_rss_bytes ? MUST(json_object_new_uint64(row->peak_rss_bytes)) : NULL);
    }
    if (row->processes)
        json_set_integer(json, "processes", row->processes);
    if (row->pid)
        json_set_integer(json, "pid", row->pid);
    if (row->tid)
        json_set_integer(json, "tid", row->tid);
    if (!row->name)
        json_set_integer(json, "cpu", row->cpu);
    return json;
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const FlatTable *flat = data;
    const Histogram *histogram = &flat->histogram;
    json_object *json = heading_to_json(profile), *rows = json_new_array();

    for (size_t i = 0; i < flat->n_shown; i++)
        json_append(rows, row_to_json(profile, histogram, &histogram->rows.items[i]));

    json_set_text(json, "by", flat->grouping->name);
    json_set(json, "rows", rows);
    write_json_line(json, out);
}

static bool shows_weights(const Profile *profile, const Grouping *grouping)
{
    return profile_traits(profile)->weight_title ||
           (grouping->key == HISTOGRAM_SOURCE && profile_is_in_time(profile));
}

static void add_cost_columns(Table *table, const Profile *profile, const Histogram *histogram,
                             const Grouping *grouping)
{
    for (uint32_t i = 0; histogram->n_events > 1 && i < histogram->n_events; i++)
        table_add_column(table, interner_text(&profile->events, i + 1), ALIGN_RIGHT);
    if (histogram->n_events > 1)
        return;

    table_add_column(table, "Self", ALIGN_RIGHT);
    if (grouping->has_total)
        table_add_column(table, "Total", ALIGN_RIGHT);
    table_add_state_columns(table, profile);
    if (shows_weights(profile, grouping))
        table_add_weight_columns(table, profile);
    else
        table_add_column(table, "Samples", ALIGN_RIGHT);
}

/* Side by side, each event shows the share that the rows are sorted by. */
static void add_costs(Table *table, const Profile *profile, const Histogram *histogram,
                      const Grouping *grouping, const HistogramRow *row, bool by_total)
{
    const Costs *costs = row->by_event;

    for (size_t i = 0; histogram->n_events > 1 && i < histogram->n_events; i++)
        table_add_share(table, (by_total ? costs[i].total : costs[i].self).weight,
                        histogram->all[i]);
    if (histogram->n_events > 1)
        return;

    table_add_share(table, costs->self.weight, histogram->all[0]);
    if (grouping->has_total)
        table_add_share(table, costs->total.weight, histogram->all[0]);
    table_add_states(table, profile, costs->total, histogram->all[0]);
    if (shows_weights(profile, grouping))
        table_add_weight(table, profile, costs->total, histogram->all[0]);
    else
        table_add(table, "%" PRIu64, costs->self.samples);
}

static void print_rows(const ViewSpec *spec, const Profile *profile, const Grouping *grouping,
                       const Histogram *histogram, size_t n, FILE *out)
{
    _cleanup_(table_done) Table table = {};

    add_cost_columns(&table, profile, histogram, grouping);
    for (const char *const *title = grouping->numbers; *title; title++)
        table_add_column(&table, *title, ALIGN_RIGHT);
    for (const char *const *title = grouping->texts; *title; title++)
        table_add_column(&table, *title, ALIGN_LEFT);

    for (const HistogramRow *row = histogram->rows.items; row < histogram->rows.items + n; row++) {
        add_costs(&table, profile, histogram, grouping, row, spec->sorts_by_total);
        grouping->add_cells(&table, profile, row);
    }
    table_write(&table, out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const FlatTable *flat = data;

    heading_print(profile, out);
    if (explain_no_samples(profile, out))
        return;

    print_rows(spec, profile, flat->grouping, &flat->histogram, flat->n_shown, out);
    print_rows_left_out(flat->histogram.rows.n - flat->n_shown, out);
    if (flat->scripts.rows.n == 0)
        return;

    fputs(
        "\nScript functions, each with the native time below it as its own (--frames script):\n\n",
        out);
    print_rows(spec, profile, flat->grouping, &flat->scripts,
               MIN(flat->scripts.rows.n, MIN(flat->n_shown, SCRIPT_ROWS)), out);
}

static const Grouping *find_grouping(const char *name)
{
    static const Grouping by_label = { "label", HISTOGRAM_GROUP, false, {}, { "Label" }, add_name };

    if (grouping_label(name))
        return &by_label;
    ARRAY_FOREACH(grouping, groupings)
        if (strcasecmp(grouping->name, name) == 0)
            return grouping;
    return NULL;
}

/* Most of a script's time is in the interpreter's own functions, which tell its author little. */
static int read_scripts(const ViewSpec *spec, Profile *profile, Histogram *histogram, Error *error)
{
    const RecordingTotals *totals = &profile->info.totals;
    size_t kept = 0;

    if (profile->frames != FRAMES_ALL ||
        totals->interpreter_samples <= totals->missed_script_stacks + totals->samples / 10)
        return 0;

    profile->frames = FRAMES_SCRIPT;
    profile_rewind(profile);
    int r = histogram_profile(profile, HISTOGRAM_FUNCTION, histogram, error);
    if (r < 0)
        return r;

    histogram_sort(histogram, spec->sorts_by_total);
    histogram_drop_below(histogram, min_weight(spec, 0, histogram->all[0]));
    VECTOR_FOREACH(row, &histogram->rows)
        if (row->function &&
            frame_traits(names_function(&profile->names, row->function)->kind)->is_script)
            histogram->rows.items[kept++] = *row;
        else
            free(row->by_event);
    histogram->rows.n = kept;
    return 0;
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    FlatTable *flat = data;
    Histogram *histogram = &flat->histogram;

    flat->grouping = find_grouping(spec->by ?: "function");
    int r = histogram_profile(profile, flat->grouping->key, histogram, error);
    if (r < 0)
        return r;

    histogram_sort(histogram, spec->sorts_by_total);
    bool is_for_reader = !spec->as_json && histogram->key == HISTOGRAM_FUNCTION;
    if (is_for_reader)
        hints_explain_names(profile, histogram);
    histogram_drop_below(histogram, min_weight(spec, 0, histogram->all[0]));
    flat->n_shown = MIN(count_rows_wanted(spec), histogram->rows.n);
    return is_for_reader ? read_scripts(spec, profile, &flat->scripts, error) : 0;
}

static void data_done(void *data)
{
    FlatTable *flat = data;

    histogram_done(&flat->histogram);
    histogram_done(&flat->scripts);
}

bool view_flat_has_key(const char *name)
{
    return find_grouping(name);
}

const View view_flat = { sizeof(FlatTable), read_profile, print_as_text, print_as_json, data_done };
