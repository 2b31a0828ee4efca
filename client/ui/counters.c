#include "client/ui/counters.h"

#include <inttypes.h>

#include "client/analysis/counter-ratios.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Intervals are printed one by one, and still line up. */
#define INTERVAL_COUNT_WIDTH 16

typedef struct Columns {
    bool has_titles, has_time, has_group, has_share, has_spread;
} Columns;

static ShortText format_count(const SheetEvent *event, const Figure *figure)
{
    ShortText text;

    if (!figure_is_counted(figure)) {
        snprintf(text.text, sizeof text.text,
                 event->is_unsupported ? "not supported" : "not counted");
    } else if (event->is_clock) {
        uint64_t hundredths = (figure->value + 5000) / 10000;
        snprintf(text.text, sizeof text.text, "%.30s.%02" PRIu64 " ms",
                 format_number(hundredths / 100).text, hundredths % 100);
    } else {
        text = format_number(figure->value);
    }
    return text;
}

static void add_ratio(Table *table, const Ratio *ratio)
{
    const char *remark = ratio->is_estimate ? " (estimate)" : "";

    if (!ratio->key)
        table_add(table, "%s", "");
    else if (ratio->is_share)
        table_add(table, "%.2f%% %s%s", 100 * ratio->value, ratio->words, remark);
    else if (ratio->value >= 1000)
        table_add(table, "%s %s%s", format_number((uint64_t)MIN(ratio->value, 1e18)).text,
                  ratio->words, remark);
    else
        table_add(table, "%.2f %s%s", ratio->value, ratio->words, remark);
}

static void add_columns(Table *table, const Sheet *sheet, Columns columns)
{
    const struct {
        bool is_shown;
        Alignment alignment;
        const char *title;
    } all[] = {
        { columns.has_time, ALIGN_RIGHT, "Time" },
        { sheet->per_cpu, ALIGN_RIGHT, "CPU" },
        { true, ALIGN_RIGHT, "Count" },
        { columns.has_spread, ALIGN_RIGHT, "Error" },
        { true, ALIGN_LEFT, "Event" },
        { columns.has_group, ALIGN_RIGHT, "Group" },
        { columns.has_share, ALIGN_RIGHT, "Ran" },
        { true, ALIGN_LEFT, "Ratio" },
    };

    ARRAY_FOREACH(column, all)
        if (column->is_shown)
            table_add_column(table, columns.has_titles ? column->title : NULL, column->alignment);
}

static void add_row(Table *table, const Sheet *sheet, Columns columns, const Figure *figure,
                    const Ratio *ratio)
{
    const SheetEvent *event = &sheet->events.items[figure->event];
    bool is_counted = figure_is_counted(figure);

    if (columns.has_time)
        table_add(table, "%9.3f", (double)sheet->elapsed_usec / 1e6);
    if (sheet->per_cpu)
        table_add(table, "%3s", figure->cpu == ALL_CPUS ? "-" : format_id(figure->cpu).text);
    table_add(table, "%*s", columns.has_time ? INTERVAL_COUNT_WIDTH : 0,
              format_count(event, figure).text);
    if (columns.has_spread)
        table_add(table, is_counted ? "%.2f%%" : "-", 100 * figure->spread);
    table_add(table, "%-5s", event->name);
    if (columns.has_group)
        table_add(table, "%5s", event->group ? format_id(event->group).text : "");
    if (columns.has_share)
        table_add(table, "%6s",
                  event->is_unsupported
                      ? ""
                      : format_share((uint64_t)(figure->running * 1e9), NSEC_PER_SEC).text);
    add_ratio(table, ratio);
}

static void print_table(FILE *stream, const Sheet *sheet, Columns columns, uint64_t since_usec)
{
    _cleanup_free_ Ratio *ratios =
        ratios_make(sheet, sheet->elapsed_usec - MIN(sheet->elapsed_usec, since_usec));
    _cleanup_(table_done) Table table = {};

    VECTOR_FOREACH(event, &sheet->events)
        columns.has_group |= event->group && !event->is_unsupported;
    add_columns(&table, sheet, columns);
    for (size_t i = 0; i < sheet->figures.n; i++)
        add_row(&table, sheet, columns, &sheet->figures.items[i], &ratios[i]);
    table_write(&table, stream);
}

/* NULL if all of the event's figures are there. */
static const char *reason_of(const Sheet *sheet, const Figure *figure)
{
    const char *guess = sheet->is_unread
                            ? "the recording is unfinished, and holds no reading"
                            : "it had no counter here in this time: other events held them all";

    return figure_is_counted(figure) ? NULL : sheet->events.items[figure->event].reason ?: guess;
}

/* Events that share a reason share a line. */
static void print_reasons(FILE *stream, const Sheet *sheet)
{
    _cleanup_free_ const char **reasons = must_calloc(sheet->events.n, sizeof *reasons);

    VECTOR_FOREACH(figure, &sheet->figures)
        reasons[figure->event] = reasons[figure->event] ?: reason_of(sheet, figure);

    for (size_t first = 0; first < sheet->events.n; first++) {
        _cleanup_free_ char *reason = reasons[first] ? text_escape(reasons[first]) : NULL;
        const char *shared = reasons[first];

        for (size_t i = first; shared && i < sheet->events.n; i++) {
            if (!reasons[i] || !streq(reasons[i], shared))
                continue;

            _cleanup_free_ char *name = text_escape(sheet->events.items[i].name);
            fprintf(stream, "%s%s", i == first ? "" : ", ", name);
            reasons[i] = NULL;
        }
        if (shared)
            fprintf(stream, ": %s\n", reason);
    }
}

static void print_times(FILE *stream, const Sheet *sheet, size_t runs)
{
    double seconds = (double)sheet->elapsed_usec / 1e6, cpu_seconds = (double)sheet->cpu_nsec / 1e9;

    fprintf(stream, "%.4f s elapsed", seconds);
    if (runs > 1)
        fprintf(stream, " (error %.2f%%)", 100 * sheet->elapsed_spread);
    if (sheet->cpu_nsec > 0 && seconds > 0)
        fprintf(stream, ", %.4f s of CPU time, %.2f CPUs used\n", cpu_seconds,
                cpu_seconds / seconds);
    else
        fputs(", in which the target did not run\n", stream);
}

void counters_print(FILE *stream, const Sheet *sheet, size_t runs)
{
    Columns columns = { .has_titles = true, .has_spread = runs > 1 };

    VECTOR_FOREACH(figure, &sheet->figures)
        columns.has_share |= figure_is_counted(figure) && figure->running < 1;
    print_table(stream, sheet, columns, 0);

    fputc('\n', stream);
    if (!sheet->is_unread)
        print_times(stream, sheet, runs);
    if (columns.has_share)
        fputs("Events took turns on the counters, so those that ran under 100% of the time are "
              "scaled.\n",
              stream);
    print_reasons(stream, sheet);
}

void counters_print_interval(FILE *stream, const Sheet *sheet, uint64_t since_usec)
{
    print_table(stream, sheet,
                (Columns){ .has_titles = since_usec == 0, .has_time = true, .has_share = true },
                since_usec);
}

static json_object *ratio_to_json(const Ratio *ratio)
{
    json_object *json = ratio->key ? json_new_object() : NULL;

    if (json) {
        json_set_text(json, "name", ratio->key);
        json_set_number(json, "value", ratio->value);
        json_set_boolean(json, "estimate", ratio->is_estimate);
    }
    return json;
}

static json_object *figure_to_json(const Sheet *sheet, const Figure *figure, const Ratio *ratio,
                                   size_t runs)
{
    const SheetEvent *event = &sheet->events.items[figure->event];
    bool is_counted = figure_is_counted(figure);
    json_object *json = json_new_object();

    json_set_text(json, "event", event->name);
    json_set_text(json, "status", figure->status);
    json_set(json, "value", is_counted ? MUST(json_object_new_uint64(figure->value)) : NULL);
    json_set_integer(json, "raw", figure->raw);
    json_set_text(json, "unit", event->is_clock ? "ns" : "events");
    json_set_number(json, "running", figure->running);
    json_set(json, "group", event->group ? MUST(json_object_new_uint64(event->group)) : NULL);
    json_set(json, "cpu", figure->cpu != ALL_CPUS ? MUST(json_object_new_int(figure->cpu)) : NULL);
    json_set(json, "ratio", ratio_to_json(ratio));
    json_set_text(json, "reason", reason_of(sheet, figure));
    if (runs > 1)
        json_set_number(json, "error", figure->spread);
    return json;
}

void counters_to_json(json_object *json, const Sheet *sheet, uint64_t since_usec, size_t runs)
{
    uint64_t usec = sheet->elapsed_usec - MIN(sheet->elapsed_usec, since_usec);
    _cleanup_free_ Ratio *ratios = ratios_make(sheet, usec);
    json_object *counters = json_new_array();

    for (size_t i = 0; i < sheet->figures.n; i++)
        json_append(counters, figure_to_json(sheet, &sheet->figures.items[i], &ratios[i], runs));
    json_set(json, "counters", counters);
    json_set_number(json, "elapsedSeconds", (double)usec / 1e6);
}
