/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/json/timeline.h"

#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-steps.h"
#include "client/analysis/timeline-stretches.h"
#include "common/base/alloc.h"

static json_object *span_to_json(const Timeline *timeline, uint64_t start, uint64_t end)
{
    json_object *json = json_new_object();

    json_set_number(json, "start", timeline_seconds(timeline, start));
    json_set_number(json, "end", timeline_seconds(timeline, end));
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
    json_set_number(json, "cpuSeconds", usec_to_seconds(step->cpu_usec));
    json_set_number(json, "ownSeconds", usec_to_seconds(step->own_usec));
    usage_to_json(json, step->has_usage ? &step->usage : NULL);
    json_set(json, "exitStatus",
             step->exit_status < 0 ? NULL : MUST(json_object_new_int(step->exit_status)));
    return json;
}

static json_object *longest_steps_to_json(const Timeline *timeline)
{
    _cleanup_vector_ Steps steps = timeline_longest_steps(timeline);
    json_object *array = json_new_array();

    for (size_t i = 0; i < steps.n; i++)
        json_append(array, timeline_step_to_json(timeline, steps.items[i]));
    return array;
}

static json_object *optional_step_to_json(const Timeline *timeline, uint32_t step)
{
    return step ? timeline_step_to_json(timeline, timeline_step(timeline, step)) : NULL;
}

/* Members that need the processes' usage are null without it. */
static void set_load(json_object *json, const Timeline *timeline, uint64_t start, uint64_t end)
{
    json_set_number(json, "busy", timeline_busy(timeline, start, end));
    json_set(json, "queued", NULL);
    if (timeline->has_usage)
        json_set_number(json, "queued", timeline_queued(timeline, start, end));
}

static void set_bytes(json_object *json, const Timeline *timeline, const char *key, uint64_t bytes)
{
    json_set(json, key, timeline->has_usage ? MUST(json_object_new_uint64(bytes)) : NULL);
}

static json_object *stretches_to_json(const Timeline *timeline, const Stretches *stretches)
{
    json_object *array = json_new_array();

    VECTOR_FOREACH(stretch, stretches) {
        json_object *one = span_to_json(timeline, stretch->start, stretch->end);
        uint64_t waste = stretches == &timeline->idle ? idle_stretch_waste(timeline, stretch)
                                                      : starved_stretch_waste(stretch);

        set_load(one, timeline, stretch->start, stretch->end);
        json_set_number(one, "wastedSeconds", usec_to_seconds(waste));
        json_set(one, "within", optional_step_to_json(timeline, stretch->within));
        json_append(array, one);
    }
    return array;
}

void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json)
{
    json_object *parts = json_new_array();

    for (size_t i = 0, n = timeline_count_parts(timeline, n_parts); i < n; i++) {
        uint64_t start = timeline_part_start(timeline, i, n),
                 end = timeline_part_start(timeline, i + 1, n);
        json_object *part = span_to_json(timeline, start, end);

        set_load(part, timeline, start, end);
        set_bytes(part, timeline, "memoryBytes", timeline_peak_memory(timeline, start, end));
        json_append(parts, part);
    }
    json_set_number(json, "wallSeconds", usec_to_seconds(timeline->length));
    json_set_integer(json, "cpuCount", timeline->cpus);
    set_load(json, timeline, 0, timeline->length);
    json_set(json, "parallelism", parts);
    json_set(json, "idle", stretches_to_json(timeline, &timeline->idle));
    json_set(json, "starved", stretches_to_json(timeline, &timeline->starved));
    json_set(json, "longest", longest_steps_to_json(timeline));
}

static json_object *estimates_to_json(const Build *build)
{
    json_object *array = json_new_array();

    VECTOR_FOREACH(estimate, &build->estimates) {
        json_object *one = json_new_object();

        json_set_integer(one, "jobs", estimate->n_jobs);
        json_set_number(one, "wallSeconds", usec_to_seconds(estimate->usec));
        json_set_number(one, "wallSecondsWithEnoughCpus",
                        usec_to_seconds(estimate->unlimited_usec));
        json_set_integer(one, "memoryBytes", estimate->peak_bytes);
        json_append(array, one);
    }
    return array;
}

void build_to_json(const Build *build, const Findings *findings, json_object *json)
{
    static const char *const bottlenecks[] = {
        [BOTTLENECK_CPU] = "cpu",
        [BOTTLENECK_STARVED] = "starved",
        [BOTTLENECK_SERIAL] = "serial",
        [BOTTLENECK_WAITING] = "waiting",
    };
    const Timeline *timeline = &build->timeline;
    json_object *array = json_new_array();

    VECTOR_FOREACH(finding, findings) {
        json_object *one = json_new_object();

        json_set_text(one, "kind", finding->kind);
        json_set_number(one, "seconds", usec_to_seconds(finding->usec));
        json_set_text(one, "text", finding->text);
        json_set(one, "step", optional_step_to_json(timeline, finding->step));
        json_append(array, one);
    }
    json_set_text(json, "bottleneck", bottlenecks[build->bottleneck]);
    set_bytes(json, timeline, "memoryBytes", build->peak_bytes);
    json_set_integer(json, "jobs", build->jobs.n_slots);
    json_set(json, "estimates", estimates_to_json(build));
    json_set(json, "findings", array);
}
