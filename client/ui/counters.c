/* SPDX-License-Identifier: LGPL-2.1-or-later */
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

static ShortText format_count(const CounterEvent *event, const CounterValue *counter)
{
    ShortText text;

    if (!counter_value_is_counted(counter)) {
        snprintf(text.text, sizeof text.text,
                 event->is_unsupported ? "not supported" : "not counted");
    } else if (event->kind == EVENT_KIND_CPU_TIME) {
        uint64_t hundredths = (counter->value + 5000) / 10000;
        snprintf(text.text, sizeof text.text, "%.30s.%02" PRIu64 " ms",
                 format_number(hundredths / 100).text, hundredths % 100);
    } else {
        text = format_number(counter->value);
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

static void add_columns(Table *table, const CounterSet *set, Columns columns)
{
    const struct {
        bool is_shown;
        Alignment alignment;
        const char *title;
    } all[] = {
        { columns.has_time, ALIGN_RIGHT, "Time" },
        { set->per_cpu, ALIGN_RIGHT, "CPU" },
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

static void add_row(Table *table, const CounterSet *set, Columns columns,
                    const CounterValue *counter, const Ratio *ratio)
{
    const CounterEvent *event = &set->events.items[counter->event];
    bool is_counted = counter_value_is_counted(counter);

    if (columns.has_time)
        table_add(table, "%9.3f", (double)set->elapsed_usec / 1e6);
    if (set->per_cpu)
        table_add(table, "%3s", counter->cpu == ALL_CPUS ? "-" : format_id(counter->cpu).text);
    table_add(table, "%*s", columns.has_time ? INTERVAL_COUNT_WIDTH : 0,
              format_count(event, counter).text);
    if (columns.has_spread)
        table_add(table, is_counted ? "%.2f%%" : "-", 100 * counter->spread);
    table_add(table, "%-5s", event->name);
    if (columns.has_group)
        table_add(table, "%5s", event->group ? format_id(event->group).text : "");
    if (columns.has_share)
        table_add(table, "%6s",
                  event->is_unsupported
                      ? ""
                      : format_share((uint64_t)(counter->running * 1e9), NSEC_PER_SEC).text);
    add_ratio(table, ratio);
}

/* SINCE_USEC is the start of an interval, or zero for the whole recording without its pauses. */
static uint64_t counted_usec(const CounterSet *set, uint64_t since_usec)
{
    return set->elapsed_usec - MIN(set->elapsed_usec, since_usec ?: set->paused_usec);
}

static void print_table(FILE *stream, const CounterSet *set, Columns columns, uint64_t since_usec)
{
    _cleanup_free_ Ratio *ratios = ratios_make(set, counted_usec(set, since_usec));
    _cleanup_(table_done) Table table = {};

    VECTOR_FOREACH(event, &set->events)
        columns.has_group |= event->group && !event->is_unsupported;
    add_columns(&table, set, columns);
    for (size_t i = 0; i < set->counters.n; i++)
        add_row(&table, set, columns, &set->counters.items[i], &ratios[i]);
    table_write(&table, stream);
}

/* Returns why the counter has no value, or NULL if it has one. */
static const char *reason_of(const CounterSet *set, const CounterValue *counter)
{
    const char *guess = set->is_unread
                            ? "the recording is unfinished, and holds no reading"
                            : "it had no counter here in this time: other events held them all";

    return counter_value_is_counted(counter) ? NULL : set->events.items[counter->event].reason ?: guess;
}

/* Events that share a reason share a line. */
static void print_reasons(FILE *stream, const CounterSet *set)
{
    _cleanup_free_ const char **reasons = must_calloc(set->events.n, sizeof *reasons);

    VECTOR_FOREACH(counter, &set->counters)
        reasons[counter->event] = reasons[counter->event] ?: reason_of(set, counter);

    for (size_t first = 0; first < set->events.n; first++) {
        _cleanup_free_ char *reason = reasons[first] ? text_escape(reasons[first]) : NULL;
        const char *shared = reasons[first];

        for (size_t i = first; shared && i < set->events.n; i++) {
            if (!reasons[i] || !streq(reasons[i], shared))
                continue;

            _cleanup_free_ char *name = text_escape(set->events.items[i].name);
            fprintf(stream, "%s%s", i == first ? "" : ", ", name);
            reasons[i] = NULL;
        }
        if (shared)
            fprintf(stream, ": %s\n", reason);
    }
}

static void print_times(FILE *stream, const CounterSet *set, size_t runs)
{
    double seconds = (double)counted_usec(set, 0) / 1e6, cpu_seconds = (double)set->cpu_nsec / 1e9;

    fprintf(stream, "%.4f s elapsed", seconds);
    if (set->paused_usec > 0)
        fputs(" outside of pauses", stream);
    if (runs > 1)
        fprintf(stream, " (error %.2f%%)", 100 * set->elapsed_spread);
    if (set->cpu_nsec > 0 && seconds > 0)
        fprintf(stream, ", %.4f s of CPU time, %.2f CPUs used\n", cpu_seconds,
                cpu_seconds / seconds);
    else if (set->rows.n > 0)
        fputs(", in which the target did not run\n", stream);
    else
        fputc('\n', stream);
}

void counters_print(FILE *stream, const CounterSet *set, size_t runs)
{
    Columns columns = { .has_titles = true, .has_spread = runs > 1 };

    VECTOR_FOREACH(counter, &set->counters)
        columns.has_share |= counter_value_is_counted(counter) && counter->running < 1;
    print_table(stream, set, columns, 0);

    fputc('\n', stream);
    if (!set->is_unread)
        print_times(stream, set, runs);
    if (set->has_usage) {
        _cleanup_free_ char *usage = format_usage(&set->usage);

        fprintf(stream, "%s\n", usage);
    }
    if (columns.has_share)
        fputs("Events took turns on the counters, so those that ran under 100% of the time are "
              "scaled.\n",
              stream);
    print_reasons(stream, set);
}

void counters_print_interval(FILE *stream, const CounterSet *set, uint64_t since_usec)
{
    print_table(stream, set,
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

static json_object *counter_to_json(const CounterSet *set, const CounterValue *counter,
                                    const Ratio *ratio, size_t runs)
{
    const CounterEvent *event = &set->events.items[counter->event];
    bool is_counted = counter_value_is_counted(counter);
    json_object *json = json_new_object();

    json_set_text(json, "event", event->name);
    json_set_text(json, "status", counter->status);
    json_set(json, "value", is_counted ? MUST(json_object_new_uint64(counter->value)) : NULL);
    json_set_integer(json, "raw", counter->raw);
    json_set_text(json, "unit", event_unit_name(event->kind));
    json_set_number(json, "running", counter->running);
    json_set(json, "group", event->group ? MUST(json_object_new_uint64(event->group)) : NULL);
    json_set(json, "cpu",
             counter->cpu != ALL_CPUS ? MUST(json_object_new_int(counter->cpu)) : NULL);
    json_set(json, "ratio", ratio_to_json(ratio));
    json_set_text(json, "reason", reason_of(set, counter));
    if (runs > 1)
        json_set_number(json, "error", counter->spread);
    return json;
}

void counters_to_json(json_object *json, const CounterSet *set, uint64_t since_usec, size_t runs)
{
    uint64_t usec = counted_usec(set, since_usec);
    _cleanup_free_ Ratio *ratios = ratios_make(set, usec);
    json_object *counters = json_new_array();

    for (size_t i = 0; i < set->counters.n; i++)
        json_append(counters, counter_to_json(set, &set->counters.items[i], &ratios[i], runs));
    json_set(json, "counters", counters);
    json_set_number(json, "elapsedSeconds", (double)usec / 1e6);
}
