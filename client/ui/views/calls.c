/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The views of `report --by syscall` and `--by path`: how often each was called or looked up, how
 * often that failed, and how long the calls took. */
#include <strings.h>

#include "client/analysis/histogram.h"
#include "client/formats/json/profile.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

/* The order of the events that are read. Paths have no time. */
typedef enum CallColumn {
    COLUMN_CALLS,
    COLUMN_ERRORS,
    COLUMN_TIME,
} CallColumn;

static const char *const column_names[] = { "calls", "errors", "time" };

static uint64_t weight_of(const HistogramRow *row, CallColumn column)
{
    return row->by_event[column].self.weight;
}

static bool has_time(const Histogram *histogram)
{
    return histogram->n_events > COLUMN_TIME;
}

static int compare_rows(const void *left, const void *right, void *userdata)
{
    const HistogramRow *a = left, *b = right;
    CallColumn column = *(const CallColumn *)userdata;

    return COMPARE(weight_of(b, column), weight_of(a, column))
               ?: COMPARE(weight_of(b, COLUMN_CALLS), weight_of(a, COLUMN_CALLS)) ?: strcmp(a->name, b->name);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    bool is_by_path = strcasecmp(spec->by, "path") == 0;
    size_t n_columns = is_by_path ? COLUMN_TIME : ELEMENTSOF(column_names);
    CallColumn column = COLUMN_CALLS;
    Histogram *histogram = data;

    while (spec->sort && column < n_columns && strcasecmp(spec->sort, column_names[column]) != 0)
        column++;
    if (column == n_columns)
        return error_set(error, -EINVAL, "--sort: '%s' is not %s", spec->sort,
                         is_by_path ? "calls or errors" : "calls, errors or time");

    profile->default_events =
        is_by_path ? "path-lookups,path-errors" : "syscalls,syscall-errors,syscall-time";
    int r = histogram_profile(profile, is_by_path ? HISTOGRAM_PATH : HISTOGRAM_SYSCALL, histogram,
                              error);
    if (r < 0)
        return r;

    histogram_drop_below(histogram, min_weight(spec, 0, histogram->all[COLUMN_CALLS]));
    if (histogram->rows.n > 1)
        qsort_r(histogram->rows.items, histogram->rows.n, sizeof *histogram->rows.items,
                compare_rows, &column);
    return 0;
}

static void add_row(Table *table, const Histogram *histogram, const HistogramRow *row)
{
    uint64_t calls = weight_of(row, COLUMN_CALLS), errors = weight_of(row, COLUMN_ERRORS);

    table_add(table, "%s", format_number(calls).text);
    table_add(table, "%s", errors > 0 ? format_number(errors).text : "-");
    if (has_time(histogram)) {
        double nsec = (double)weight_of(row, COLUMN_TIME);

        table_add(table, "%.6f s", nsec / NSEC_PER_SEC);
        table_add(table, "%.1f µs", nsec / NSEC_PER_USEC / (double)MAX(calls, 1));
    }
    table_add(table, "%s", row->name);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Histogram *histogram = data;
    size_t n = MIN(count_rows_wanted(spec), histogram->rows.n);
    _cleanup_(table_done) Table table = {};
    Costs all[ELEMENTSOF(column_names)] = {};

    heading_print(profile, out);
    if (explain_no_samples(profile, out))
        return;

    table_add_column(&table, "Calls", ALIGN_RIGHT);
    table_add_column(&table, "Errors", ALIGN_RIGHT);
    if (has_time(histogram)) {
        table_add_column(&table, "Time", ALIGN_RIGHT);
        table_add_column(&table, "Each", ALIGN_RIGHT);
    }
    table_add_column(&table, has_time(histogram) ? "System call" : "Path", ALIGN_LEFT);

    for (size_t i = 0; i < ELEMENTSOF(all); i++)
        all[i].self = histogram->all[i];
    add_row(&table, histogram, &(HistogramRow){ all, .name = "[all]" });
    for (size_t i = 0; i < n; i++)
        add_row(&table, histogram, &histogram->rows.items[i]);
    table_write(&table, out);
    print_rows_left_out(histogram->rows.n - n, out);
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Histogram *histogram = data;
    json_object *json = heading_to_json(profile), *rows = json_new_array();

    for (size_t i = 0; i < MIN(count_rows_wanted(spec), histogram->rows.n); i++) {
        const HistogramRow *row = &histogram->rows.items[i];
        json_object *one = json_new_object();

        json_set_text(one, "name", row->name);
        json_set_integer(one, "calls", weight_of(row, COLUMN_CALLS));
        json_set_integer(one, "errors", weight_of(row, COLUMN_ERRORS));
        if (has_time(histogram))
            json_set_number(one, "seconds", (double)weight_of(row, COLUMN_TIME) / NSEC_PER_SEC);
        json_append(rows, one);
    }
    json_set_text(json, "by", has_time(histogram) ? "syscall" : "path");
    json_set(json, "rows", rows);
    write_json_line(json, out);
}

static void data_done(void *data)
{
    histogram_done(data);
}

bool view_calls_has_key(const char *name)
{
    return strcasecmp(name, "syscall") == 0 || strcasecmp(name, "path") == 0;
}

const View view_calls = { sizeof(Histogram), read_profile, print_as_text, print_as_json,
                          data_done };
