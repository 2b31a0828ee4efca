/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/benchmark.h"

#include <inttypes.h>

#include "client/util/format.h"
#include "client/util/table.h"

static void add_row(Table *table, const Timing *timing, const char *verdict, const char *name)
{
    table_add(table, "%.4f s", timing->cpu_seconds);
    if (verdict) {
        table_add(table, "%+.1f%%", 100 * timing->saved.centre);
        table_add(table, "%+.1f to %+.1f", 100 * timing->saved.low, 100 * timing->saved.high);
    } else {
        table_add(table, "%s", "");
        table_add(table, "%s", "");
    }
    table_add(table, "%s", verdict ?: "baseline");
    table_add(table, "%s", name);
}

void benchmark_print(const Benchmark *benchmark, const Words *names, const char *title)
{
    _cleanup_(table_done) Table table = {};

    table_add_column(&table, "CPU TIME", ALIGN_RIGHT);
    table_add_column(&table, "SAVED", ALIGN_RIGHT);
    table_add_column(&table, "95% INTERVAL", ALIGN_RIGHT);
    table_add_column(&table, "VERDICT", ALIGN_LEFT);
    table_add_column(&table, title, ALIGN_LEFT);
    for (size_t i = 0; i < names->n; i++) {
        const Timing *timing = &benchmark->results.items[i];

        add_row(&table, timing, i > 0 ? verdict_name(timing->verdict) : NULL, names->items[i]);
    }
    add_row(&table, &benchmark->control, "control", names->items[0]);
    table_print(&table);

    printf("\n%" PRIu64 " round%s, %s.\n", benchmark->rounds, plural(benchmark->rounds),
           benchmark->is_sliced ? "in slices" : "one run at a time");
    if (benchmark->rounds < INTERVAL_VALUES_MIN)
        printf("With fewer than %d, the intervals are too narrow and no difference is sure.\n",
               INTERVAL_VALUES_MIN);
}

static json_object *timing_to_json(const Timing *timing, const char *key, const char *name)
{
    json_object *json = json_new_object();

    json_set_text(json, key, name);
    json_set_number(json, "cpuSeconds", timing->cpu_seconds);
    json_set_number(json, "saved", timing->saved.centre);
    json_set_number(json, "low", timing->saved.low);
    json_set_number(json, "high", timing->saved.high);
    return json;
}

json_object *benchmark_to_json(const Benchmark *benchmark, const Words *names, const char *key)
{
    json_object *json = json_new_object(), *results = json_new_array();

    for (size_t i = 0; i < names->n; i++) {
        const Timing *timing = &benchmark->results.items[i];
        json_object *result = timing_to_json(timing, key, names->items[i]);

        json_set_text(result, "verdict", i > 0 ? verdict_name(timing->verdict) : "baseline");
        json_append(results, result);
    }
    json_set_integer(json, "rounds", benchmark->rounds);
    json_set_text(json, "turns", benchmark->is_sliced ? "slices" : "runs");
    json_set(json, "results", results);
    json_set(json, "control", timing_to_json(&benchmark->control, key, names->items[0]));
    return json;
}
