/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/encode.h"

#include <elf.h>

#include "client/analysis/branch-flow.h"
#include "client/analysis/cost.h"
#include "client/analysis/counter-set.h"
#include "client/fleet/wire.h"

#define ANCESTORS_MAX 64

typedef struct RowEncoder {
    InsertBatch *batch;
    RecordingStream *stream;
    const Recording *recording; /* the stream's */
    VECTOR(uint64_t) binaries;  /* their keys */
    Map sent_symbols;
    uint64_t n_spans;

    /* A chain is the distinct names of a process and its ancestors; its scope is the chain before
     * the last name. */
    Interner chains;
    IdVector chain_of_process; /* from 0 for none */

    Interner tasks;                 /* threads that would give identical rows are one task */
    IdVector representative_thread; /* by thread: the first thread of its task; 0 is unattributed */
} RowEncoder;

/* A frame of the current segment. One without a symbol is a symbol of its own, of size zero. */
typedef struct EncodedFrame {
    uint64_t symbol;
    uint32_t offset;
} EncodedFrame;

static void encoder_done(RowEncoder *encoder)
{
    recording_stream_freep(&encoder->stream);
    vector_free(&encoder->binaries);
    map_free(&encoder->sent_symbols);
    interner_free(&encoder->chains);
    vector_free(&encoder->chain_of_process);
    interner_free(&encoder->tasks);
    vector_free(&encoder->representative_thread);
}

static void add_binaries(RowEncoder *encoder)
{
    const Recording *recording = encoder->recording;
    _cleanup_free_ Buffer *segments = must_calloc(recording->binaries.n, sizeof *segments);

    VECTOR_FOREACH(header, &recording->program_headers)
        if (header->type == PT_LOAD)
            buffer_append(&segments[header->binary - 1],
                          (uint64_t[]){ header->offset, header->address, header->file_size },
                          3 * sizeof(uint64_t));

    for (size_t i = 0; i < recording->binaries.n; i++) {
        const BinaryRow *binary = &recording->binaries.items[i];
        Buffer *row = insert_batch_add_row(encoder->batch, TABLE_BINARIES);

        VECTOR_PUSH(&encoder->binaries, schema_binary_key(streq(binary->kind, BINARY_KIND_KERNEL),
                                                          binary->identity, binary->path));
        WIRE_PUT(row, uint64_t, encoder->binaries.items[i]);
        WIRE_PUT(row, uint64_t, recording->info.started_usec + i);
        wire_put_text(row, binary->kind);
        wire_put_text(row, binary->identity);
        wire_put_text(row, binary->path);
        WIRE_PUT(row, uint32_t, binary->machine);
        wire_put_array(row, segments[i].items, segments[i].n / sizeof(uint64_t), sizeof(uint64_t));
        vector_free(&segments[i]);
    }
}

static uint32_t extend_chain(Interner *chains, uint32_t chain, const char *name)
{
    size_t n = 0;

    for (uint32_t id = chain; id; id = (uint32_t)interner_scope(chains, id))
        if (++n == ANCESTORS_MAX || streq(interner_text(chains, id), name))
            return chain;
    return intern(chains, chain, name);
}

static uint32_t ancestors_of(const RowEncoder *encoder, const ProcessRow *process)
{
    return encoder->chain_of_process.items[process->parent];
}

static uint32_t uid_of(const ProcessRow *process)
{
    return process->has_uid ? process->uid : UID_UNKNOWN;
}

static void find_tasks(RowEncoder *encoder)
{
    const Recording *recording = encoder->recording;
    _cleanup_(map_free) Map first_of_task = {};

    VECTOR_PUSH(&encoder->chain_of_process, 0);
    VECTOR_FOREACH(process, &recording->processes)
        VECTOR_PUSH(&encoder->chain_of_process,
                    extend_chain(&encoder->chains, ancestors_of(encoder, process), process->name));

    VECTOR_PUSH(&encoder->representative_thread, 0);
    VECTOR_FOREACH(thread, &recording->threads) {
        const ProcessRow *process = &recording->processes.items[thread->process - 1];
        _cleanup_free_ char *key =
            must_asprintf("%zu %zu %s%s%s", strlen(process->name), strlen(thread->name),
                          process->name, thread->name, process->cgroup ?: "");
        uint32_t task =
            intern(&encoder->tasks, map_key(ancestors_of(encoder, process), uid_of(process)), key);

        if (!map_get(&first_of_task, task))
            map_put(&first_of_task, task, encoder->representative_thread.n);
        VECTOR_PUSH(&encoder->representative_thread, (uint32_t)map_get(&first_of_task, task));
    }
}

static void put_task(const RowEncoder *encoder, uint32_t id, Buffer *row)
{
    const Recording *recording = encoder->recording;
    const ThreadRow *thread = id ? &recording->threads.items[id - 1] : NULL;
    const ProcessRow *process = thread ? &recording->processes.items[thread->process - 1] : NULL;
    const char *names[ANCESTORS_MAX + 1];
    size_t n = 0;

    if (process) {
        names[n++] = process->name;
        for (uint32_t chain = ancestors_of(encoder, process); chain;
             chain = (uint32_t)interner_scope(&encoder->chains, chain))
            names[n++] = interner_text(&encoder->chains, chain);
    }
    buffer_append_varint(row, n);
    while (n > 0)
        wire_put_text(row, names[--n]);
    wire_put_text(row, thread ? thread->name : "");
    WIRE_PUT(row, uint32_t, process ? uid_of(process) : UID_UNKNOWN);
    wire_put_text(row, process && process->cgroup ? process->cgroup : "");
}

static void add_symbol(RowEncoder *encoder, uint64_t key, uint64_t binary,
                       const SegmentSymbol *symbol, const char *name)
{
    Buffer *row = insert_batch_add_row(encoder->batch, TABLE_SYMBOLS);

    buffer_append(row, (uint64_t[]){ key, binary, symbol->start, symbol->size },
                  4 * sizeof(uint64_t));
    wire_put_text(row, name);
}

static EncodedFrame add_frame(RowEncoder *encoder, const Segment *segment,
                              const SegmentFrame *frame)
{
    bool is_named = frame->symbol && frame->offset < SCHEMA_SCRIPT_OFFSET;
    SegmentSymbol symbol = is_named
                               ? segment->symbols.items[frame->symbol - 1]
                               : (SegmentSymbol){ .start = segment_frame_offset(segment, frame) };
    uint64_t binary = encoder->binaries.items[frame->binary - 1];
    const char *name = is_named ? segment_symbol_name(segment, &symbol) : "";

    /* The kernel's functions have no start, so only their numbers tell those of one name apart. */
    uint64_t scope = symbol.start == 0 && symbol.file
                         ? schema_symbol_key(binary, 0, segment_symbol_file(segment, &symbol))
                         : binary;
    EncodedFrame encoded = { schema_symbol_key(scope, symbol.start, name),
                             is_named ? (uint32_t)frame->offset : 0 };

    if (binary_kind_is_script(encoder->recording->binaries.items[frame->binary - 1].kind))
        encoded.offset |= SCHEMA_SCRIPT_OFFSET;

    if (!map_get(&encoder->sent_symbols, encoded.symbol)) {
        add_symbol(encoder, encoded.symbol, binary, &symbol, name);
        if (symbol.file)
            add_symbol(encoder, schema_symbol_file_key(encoded.symbol), binary, &symbol,
                       segment_symbol_file(segment, &symbol));
        map_put(&encoder->sent_symbols, encoded.symbol, 1);
    }
    return encoded;
}

/* FRAMES_ENCODED is indexed by frame, and each entry is filled in on first use. */
static void add_stack(RowEncoder *encoder, const Segment *segment, EncodedFrame *frames_encoded,
                      const SegmentSample *sample, Cost cost)
{
    uint64_t symbols[LIMIT_FRAMES];
    uint32_t offsets[LIMIT_FRAMES];
    size_t first = LIMIT_FRAMES;

    for (uint32_t id = sample->stack; id; id = segment->nodes.items[id - 1].parent) {
        uint32_t frame = segment->nodes.items[id - 1].frame;

        if (!frames_encoded[frame].symbol)
            frames_encoded[frame] = add_frame(encoder, segment, &segment->frames.items[frame - 1]);
        symbols[--first] = frames_encoded[frame].symbol;
        offsets[first] = frames_encoded[frame].offset;
    }

    Buffer *row = insert_batch_add_row(encoder->batch, TABLE_STACKS);
    WIRE_PUT(row, uint16_t, sample->event);
    WIRE_PUT(row, uint16_t, sample->flags);
    put_task(encoder, sample->thread, row);
    wire_put_array(row, symbols + first, LIMIT_FRAMES - first, sizeof *symbols);
    wire_put_array(row, offsets + first, LIMIT_FRAMES - first, sizeof *offsets);
    WIRE_PUT(row, uint64_t, cost.samples);
    WIRE_PUT(row, uint64_t, cost.weight);
}

/* Samples are summed only with those whose weight has as many bits. So a row still shows about how
 * large its samples were, from which `diff` works out the noise. It does not use a wait's weight.
 */
static int weight_class(const SegmentSample *sample)
{
    if (sample->weight == 0 || (sample->flags & SAMPLE_OFF_CPU))
        return 0;
    return 64 - __builtin_clzll(sample->weight);
}

static int compare_rows(const void *left, const void *right)
{
    int order = segment_compare_samples(left, right);

    return order != 0 ? order : weight_class(left) - weight_class(right);
}

static void add_segment(RowEncoder *encoder, Segment *segment)
{
    _cleanup_free_ EncodedFrame *frames_encoded =
        must_calloc(segment->frames.n + 1, sizeof *frames_encoded);
    Cost cost = {};

    VECTOR_FOREACH(sample, &segment->samples)
        sample->thread = encoder->representative_thread.items[sample->thread];
    VECTOR_SORT(&segment->samples, compare_rows);

    VECTOR_FOREACH(sample, &segment->samples) {
        cost_add(&cost, cost_of(sample));
        if (segment_ends_run(segment, sample) || compare_rows(sample, sample + 1) != 0)
            add_stack(encoder, segment, frames_encoded, sample, TAKE_VALUE(cost, (Cost){}));
    }
}

static void put_place(const Profile *profile, uint64_t place, Buffer *row)
{
    const ProfileObject *object = profile_object(profile, place_object(place));

    WIRE_PUT(row, uint64_t,
             schema_binary_key(object_is_kernel(object), object->identity, object->path));
    WIRE_PUT(row, uint64_t, place_offset(place));
}

static int add_spans(const RecordingRef *ref, RowEncoder *encoder, Error *error)
{
    /* The copy is not marked as listed. So if the recording has been deleted since its stacks were
     * read, that is a failure, and not a recording without spans. */
    RecordingRef only = { ref->source, ref->name, .index = ref->index };
    Selection selection = { .recordings = { &only, 1, 1 } };
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(flow_done) Flow flow = {};

    profile_init(&profile, &selection, NULL);
    profile.wants_all_events = true;
    flow_begin(&flow, &profile);
    while (profile_next_recording(&profile))
        while (profile_next_segment(&profile))
            flow_add_segment(&flow, &profile);

    for (FlowKind kind = 0; kind < N_FLOW_KINDS; kind++)
        VECTOR_FOREACH(span, &flow.spans[kind]) {
            Buffer *row = insert_batch_add_row(encoder->batch, TABLE_SPANS);

            encoder->n_spans++;
            WIRE_PUT(row, uint16_t, kind);
            put_place(&profile, span->from, row);
            put_place(&profile, span->to, row);
            WIRE_PUT(row, uint64_t, span->hits);
            WIRE_PUT(row, uint64_t, span->count);
        }
    return profile_result(&profile, error);
}

static void put_counters(const Recording *recording, Buffer *row)
{
    _cleanup_(counter_set_done) CounterSet set = {};
    Buffer columns[4] = {};
    size_t n = 0;

    if (recording->info.counts) {
        counter_set_from_recording(recording, &set);
        counter_set_compute_values(&set, NULL);
    }
    VECTOR_FOREACH(counter, &set.counters)
        if (counter_value_is_counted(counter)) {
            wire_put_text(&columns[0], set.events.items[counter->event].name);
            WIRE_PUT(&columns[1], int32_t, counter->cpu);
            WIRE_PUT(&columns[2], uint64_t, counter->value);
            WIRE_PUT(&columns[3], double, counter->running);
            n++;
        }
    ARRAY_FOREACH(column, columns) {
        buffer_append_varint(row, n);
        buffer_append(row, column->items, column->n);
        vector_free(column);
    }
}

static void put_description(const RowEncoder *encoder, Buffer *row)
{
    const Recording *recording = encoder->recording;
    const RecordingInfo *info = &recording->info;
    _cleanup_json_ json_object *json = info_to_json(info);

    wire_put_text(row, info->uuid);
    wire_put_text(row, info->host);
    WIRE_PUT(row, uint64_t, info->id);
    WIRE_PUT(row, uint64_t, info->owner);
    WIRE_PUT(row, uint8_t, info->is_always_on);
    WIRE_PUT(row, uint64_t, info->started_usec);
    WIRE_PUT(row, uint64_t, MAX(info->ended_usec, info->started_usec));

    buffer_append_varint(row, json_object_object_length(info->labels));
    json_object_object_foreach(info->labels, name, value) {
        _cleanup_free_ char *label = must_asprintf("%s=%s", name, json_object_get_string(value));
        wire_put_text(row, label);
    }
    WIRE_PUT(row, uint64_t, info->totals.samples);
    WIRE_PUT(row, uint64_t, info->totals.branch_stacks);
    WIRE_PUT(row, uint64_t, encoder->n_spans);
    wire_put_text(row, json_format(json));

    buffer_append_varint(row, recording->events.n);
    VECTOR_FOREACH(event, &recording->events)
        wire_put_text(row, event->name);
    buffer_append_varint(row, recording->events.n);
    VECTOR_FOREACH(event, &recording->events)
        wire_put_text(row, event->unit);
    put_counters(recording, row);
}

int encode_recording(const RecordingRef *ref, InsertBatch *batch, Error *error)
{
    _cleanup_(encoder_done) RowEncoder encoder = { .batch = batch };
    _cleanup_(segment_free) Segment segment = {};

    int r = recording_ref_open(ref, DETAIL_ALL, &encoder.stream, error);
    if (r < 0)
        return r;

    encoder.recording = encoder.stream->recording;
    const RecordingInfo *info = &encoder.recording->info;
    insert_batch_begin_recording(batch, schema_recording_key(info->uuid),
                                 schema_day(MAX(info->ended_usec, info->started_usec)));
    add_binaries(&encoder);
    find_tasks(&encoder);
    while ((r = encoder.stream->next_segment(encoder.stream, &segment, error)) > 0)
        add_segment(&encoder, &segment);
    if (r < 0)
        return recording_ref_prefix_error(ref, r, error);

    r = info->totals.branch_stacks > 0 ? add_spans(ref, &encoder, error) : 0;
    if (r == 0)
        put_description(&encoder, insert_batch_end_recording(batch));
    return r;
}
