/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/html/payload.h"

#include <netinet/in.h>
#include <resolv.h>
#include <zlib.h>

#define PLACEHOLDER "@DATA@"

/* The bits of a sample's state. */
enum {
    STATE_BLOCKED = 1 << 0,
    STATE_PREEMPTED = 1 << 1,
    STATE_SUM = 1 << 2, /* even if it is of waits, it is at one point in time */
};

static const char template[] =
#include "client/formats/html/assets.inc"
    ;

uint32_t *payload_number_functions(const SampleTable *table, const Names *names)
{
    uint32_t *indexes = must_calloc(names->functions.n + 1, sizeof *indexes), n = 0;

    VECTOR_FOREACH(frame, &table->frames)
        if (!indexes[frame->place.function])
            indexes[frame->place.function] = ++n;
    return indexes;
}

static json_object *function_to_json(const Names *names, uint32_t id)
{
    const ProfileFunction *function = names_function(names, id);
    _cleanup_free_ char *shown = function_shown_name(names, id);
    json_object *json = json_new_object();

    json_set_text(json, "name", function->name);
    if (!streq(shown, function->name))
        json_set_text(json, "short", shown);
    json_set_text(json, "object", function->object ? function_object_name(names, id) : "");
    json_set_text(json, "kind",
                  function->is_inlined ? "inlined" : frame_traits(function->kind)->page_class);
    if (function->start_line)
        json_set_integer(json, "line", function->start_line);
    return json;
}

static void add_frames(const SampleTable *table, const Names *names, json_object *json,
                       Buffer *columns)
{
    _cleanup_free_ uint32_t *indexes = payload_number_functions(table, names);
    json_object *functions = json_new_array();

    VECTOR_FOREACH(frame, &table->frames) {
        if (indexes[frame->place.function] > json_length(functions))
            json_append(functions, function_to_json(names, frame->place.function));
        buffer_append_varint(columns, indexes[frame->place.function]);
    }
    VECTOR_FOREACH(frame, &table->frames)
        buffer_append_varint(columns, frame->place.file);
    VECTOR_FOREACH(frame, &table->frames)
        buffer_append_varint(columns, frame->place.line);
    json_set(json, "functions", functions);
    json_set_integer(json, "frameCount", table->frames.n);
}

/* Returns each node's place in preorder, from 1. A parent's id is below those of its children. */
static uint32_t *number_in_preorder(const SampleTable *table)
{
    const SegmentNode *nodes = table->nodes.items;
    uint32_t *places = must_calloc(table->nodes.n + 1, sizeof *places);
    _cleanup_free_ uint32_t *descendants = must_calloc(table->nodes.n + 1, sizeof *descendants);
    _cleanup_free_ uint32_t *placed = must_calloc(table->nodes.n + 1, sizeof *placed);

    for (size_t id = table->nodes.n; id > 0; id--)
        descendants[nodes[id - 1].parent] += descendants[id] + 1;
    for (size_t id = 1; id <= table->nodes.n; id++) {
        uint32_t parent = nodes[id - 1].parent;

        places[id] = places[parent] + placed[parent] + 1;
        placed[parent] += descendants[id] + 1;
    }
    return places;
}

static void add_nodes(const SampleTable *table, const uint32_t *places, json_object *json,
                      Buffer *columns)
{
    size_t n = table->nodes.n;
    _cleanup_free_ uint32_t *depths = must_calloc(n + 1, sizeof *depths);
    _cleanup_free_ uint32_t *frames = must_calloc(n + 1, sizeof *frames);

    for (size_t id = 1; id <= n; id++) {
        depths[places[id]] = depths[places[table->nodes.items[id - 1].parent]] + 1;
        frames[places[id]] = table->nodes.items[id - 1].frame;
    }
    for (size_t place = 1; place <= n; place++)
        buffer_append_varint(columns, depths[place - 1] + 1 - depths[place]);
    for (size_t place = 1; place <= n; place++)
        buffer_append_varint(columns, frames[place]);
    json_set_integer(json, "nodeCount", n);
}

static unsigned state_of(const SegmentSample *sample)
{
    return (sample->flags & SAMPLE_BLOCKED ? STATE_BLOCKED : 0) |
           (sample->flags & SAMPLE_PREEMPTED ? STATE_PREEMPTED : 0) |
           (sample->flags & SAMPLE_SUM ? STATE_SUM : 0);
}

static int compare_samples(const void *left, const void *right)
{
    const SegmentSample *a = left, *b = right;
    int order = COMPARE(a->event, b->event) ?: COMPARE(a->stack, b->stack);

    return order ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->time, b->time);
}

static void add_samples(SampleTable *table, const uint32_t *places, Buffer *columns)
{
    Samples *samples = &table->samples;
    SegmentSample last = {};

    VECTOR_FOREACH(sample, samples)
        sample->stack = places[sample->stack];
    VECTOR_SORT(samples, compare_samples);

    VECTOR_FOREACH(sample, samples) {
        buffer_append_varint(columns,
                             sample->stack - (sample->event == last.event ? last.stack : 0));
        last = *sample;
    }
    VECTOR_FOREACH(sample, samples)
        buffer_append_varint(columns, sample->thread);
    VECTOR_FOREACH(sample, samples)
        buffer_append_varint(columns,
                             sample->time - sample_table_thread(table, sample->thread)->start);
    VECTOR_FOREACH(sample, samples)
        buffer_append_varint(columns, sample->weight);
    VECTOR_FOREACH(sample, samples)
        buffer_append_varint(columns, state_of(sample));
}

static json_object *events_to_json(const SampleTable *table)
{
    _cleanup_free_ size_t *counts = must_calloc(table->events.n + 1, sizeof *counts);
    json_object *array = json_new_array();

    VECTOR_FOREACH(sample, &table->samples)
        counts[sample->event - 1]++;
    VECTOR_FOREACH(event, &table->events) {
        const EventTraits *traits = event_traits(event->kind);
        json_object *json = json_new_object();

        json_set_text(json, "name", event->name);
        json_set_text(json, "unit", event_unit_name(event->kind));
        json_set_boolean(json, "hasStates", traits->has_thread_states);
        json_set_boolean(json, "isTraced", traits->is_traced);
        json_set_boolean(json, "isDefault", traits->is_default);
        json_set_integer(json, "sampleCount", counts[event - table->events.items]);
        json_append(array, json);
    }
    return array;
}

static void write_packed(const Buffer *data, FILE *stream)
{
    uLongf size = compressBound(data->n);
    _cleanup_free_ uint8_t *packed = must_calloc(size, 1);

    /* With this much room, it fails only for lack of memory. */
    MUST(compress(packed, &size, data->items, data->n) == Z_OK ? packed : NULL);

    size_t room = (size / 3 + 1) * 4 + 1;
    _cleanup_free_ char *text = must_calloc(room, 1);
    b64_ntop(packed, size, text, room);
    fputs(text, stream);
}

void payload_write_page(json_object *json, SampleTable *table, const Names *names, FILE *stream)
{
    _cleanup_free_ uint32_t *places = number_in_preorder(table);
    _cleanup_vector_ Buffer columns = {}, data = {};
    const char *placeholder = strstr(template, PLACEHOLDER);

    json_set(json, "events", events_to_json(table));
    json_set_integer(json, "binUsec",
                     table->bins.width_usec == BIN_OF_ALL_TIME ? 0 : table->bins.width_usec);
    add_frames(table, names, json, &columns);
    add_nodes(table, places, json, &columns);
    add_samples(table, places, &columns);

    buffer_append_string(&data, json_format(json));
    VECTOR_APPEND(&data, &columns);
    fwrite(template, 1, placeholder - template, stream);
    write_packed(&data, stream);
    fputs(placeholder + strlen(PLACEHOLDER), stream);
}
