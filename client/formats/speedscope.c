/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports speedscope's own format, with a sampled profile for each thread. */
#include <inttypes.h>

#include "client/analysis/sample-table.h"
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/formats/json/stream.h"

static const char *const units[] = {
    [UNIT_EVENTS] = "none",
    [UNIT_NANOSECONDS] = "nanoseconds",
    [UNIT_BYTES] = "bytes",
};

static void write_frames(const SampleTable *table, const Names *names, FILE *out)
{
    VECTOR_FOREACH(frame, &table->frames) {
        const ProfileFunction *function = names_function(names, frame->place.function);
        json_object *json = json_new_object();

        json_set_text(json, "name", function->name);
        if (function->object)
            json_set_text(json, "file", names_object(names, function->object)->path);
        fputs(json_separator(frame - table->frames.items), out);
        json_write(json, out);
    }
}

static void write_stack(const SampleTable *table, uint32_t stack, IdVector *path, FILE *out)
{
    sample_table_path(table, stack, path);
    putc('[', out);
    for (size_t i = 0; i < path->n; i++)
        fprintf(out, "%s%u", json_separator(i),
                table->nodes.items[path->items[path->n - 1 - i] - 1].frame - 1);
    putc(']', out);
}

/* Consecutive samples of one stack are written as one. */
static void write_profile(const SampleTable *table, const TaskSamples *task, EventUnit unit,
                          FILE *out)
{
    _cleanup_free_ char *name = task_title(task->thread);
    _cleanup_vector_ VECTOR(uint64_t) weights = {};
    _cleanup_vector_ IdVector path = {};

    fputs("\n{\"type\":\"sampled\",\"name\":", out);
    json_write_text(name, out);
    fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
            units[unit], task->weight);
    VECTOR_FOREACH(sample, task) {
        if (weights.n == 0 || sample->stack != sample[-1].stack) {
            fputs(json_separator(weights.n), out);
            write_stack(table, sample->stack, &path, out);
            VECTOR_PUSH(&weights, 0);
        }
        weights.items[weights.n - 1] += sample->weight;
    }
    fputs("],\"weights\":[", out);
    for (size_t i = 0; i < weights.n; i++)
        fprintf(out, "%s%" PRIu64, json_separator(i), weights.items[i]);
    fputs("]}", out);
}

int export_speedscope(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(sample_table_done) SampleTable table = { .marks_thread_states = true };
    FILE *out = output->stream;

    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    int r = sample_table_read(&table, profile, error);
    if (r < 0)
        return r;

    _cleanup_vector_ Tasks tasks = sample_table_split_by_task(&table);
    _cleanup_free_ char *title = heading_title(profile);

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"profd@" PACKAGE_VERSION "\",\"name\":",
          out);
    json_write_text(title, out);
    fputs(",\"shared\":{\"frames\":[", out);
    write_frames(&table, &profile->names, out);
    fputs("]},\"profiles\":[", out);
    VECTOR_FOREACH(task, &tasks) {
        fputs(json_separator(task - tasks.items), out);
        write_profile(&table, task, profile_traits(profile)->unit, out);
    }
    fputs("]}\n", out);
    diagnose_export(profile);
    return 0;
}
