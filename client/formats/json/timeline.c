/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/json/timeline.h"

#include "client/analysis/timeline-steps.h"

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

void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json)
{
    json_object *parts = json_new_array(), *idle_periods = json_new_array();

    for (size_t i = 0, n = timeline_count_parts(timeline, n_parts); i < n; i++) {
        uint64_t start = timeline_part_start(timeline, i, n),
                 end = timeline_part_start(timeline, i + 1, n);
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

    json_set_number(json, "wallSeconds", usec_to_seconds(timeline->length));
    json_set_integer(json, "cpuCount", timeline->cpus);
    json_set_number(json, "busy", timeline_busy(timeline, 0, timeline->length));
    json_set(json, "parallelism", parts);
    json_set(json, "idle", idle_periods);
    json_set(json, "longest", longest_steps_to_json(timeline));
}
