/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/sample-table.h"

#include "client/analysis/command-line.h"
#include "client/analysis/grouping.h"
#include "client/analysis/stack-mapper.h"
#include "common/base/clock.h"

typedef struct TableReader {
    SampleTable *table;
    Profile *profile;
    uint32_t recording, threads_before;
    StackMapper mapper;
} TableReader;

void sample_table_done(SampleTable *table)
{
    vector_free(&table->events);
    vector_free(&table->threads);
    vector_free(&table->frames);
    vector_free(&table->nodes);
    vector_free(&table->samples);
    interner_free(&table->texts);
    map_free(&table->details);
    map_free(&table->frame_by_detail);
    map_free(&table->node_by_frame);
}

static const char *keep_text(SampleTable *table, const char *text)
{
    return interner_text(&table->texts, intern(&table->texts, 0, text));
}

static uint32_t number_frame(SampleTable *table, const TableFrame *frame)
{
    uint64_t detail = frame->offset ?: map_key(frame->place.file, frame->place.line);

    if (!map_get(&table->details, detail))
        map_put(&table->details, detail, table->details.n + 1);

    uint64_t key = map_key(frame->place.function, (uint32_t)map_get(&table->details, detail));
    if (!map_get(&table->frame_by_detail, key)) {
        VECTOR_PUSH(&table->frames, *frame);
        map_put(&table->frame_by_detail, key, table->frames.n);
    }
    return (uint32_t)map_get(&table->frame_by_detail, key);
}

static uint32_t extend(SampleTable *table, uint32_t parent, const TableFrame *frame)
{
    uint32_t frame_id = number_frame(table, frame);
    uint32_t id = (uint32_t)map_get(&table->node_by_frame, map_key(parent, frame_id));

    if (id)
        return id;

    VECTOR_PUSH(&table->nodes, { parent, frame_id });
    map_put(&table->node_by_frame, map_key(parent, frame_id), table->nodes.n);
    return (uint32_t)table->nodes.n;
}

static uint32_t extend_by_mark(TableReader *reader, uint32_t parent, const char *name)
{
    uint32_t function = names_add_pseudo_function(&reader->profile->names, FRAME_MARK, name);

    return extend(reader->table, parent,
                  &(TableFrame){ .place.function = function, .symbol_offset = NO_SYMBOL });
}

/* Inlined code counts towards the line that calls it, unless it has frames of its own. */
static TableFrame describe_frame(const TableReader *reader, uint32_t id)
{
    Profile *profile = reader->profile;
    const SegmentFrame *stored = &profile->segment.frames.items[id - 1];
    TableFrame frame = { .place.function = profile_frame_function(profile, id),
                         .symbol_offset = NO_SYMBOL };
    size_t n;

    if (reader->table->frame_detail == FRAMES_BY_LINE) {
        Frame place = profile->shows_inlined ? profile_frame_place(profile, id)
                                             : *profile_frame_places(profile, id, &n);
        frame.place.file = place.file;
        frame.place.line = place.line;
    } else if (reader->table->frame_detail == FRAMES_BY_ADDRESS) {
        frame.offset = profile_frame_offset(profile, id);
        frame.symbol_offset = stored->symbol ? stored->offset : NO_SYMBOL;
    }
    return frame;
}

static uint32_t extend_by_frame(void *userdata, uint32_t parent, uint32_t id)
{
    TableReader *reader = userdata;
    TableFrame frame = describe_frame(reader, id);

    return extend(reader->table, parent, &frame);
}

static uint32_t add_stack(TableReader *reader, const SegmentSample *sample)
{
    uint32_t id = 0;

    if (sample->flags & SAMPLE_TRUNCATED)
        id = extend_by_mark(reader, id, NAME_TRUNCATED);
    if (sample->flags & SAMPLE_GUESSED)
        id = extend_by_mark(reader, id, NAME_GUESSED);
    if (sample->stack)
        id = stack_mapper_map(&reader->mapper, id, sample->stack);
    else
        id = extend_by_mark(reader, id, sample->thread ? NAME_UNKNOWN : NAME_UNATTRIBUTED);
    if ((sample->flags & SAMPLE_OFF_CPU) && reader->table->marks_thread_states)
        id = extend_by_mark(reader, id,
                            sample->flags & SAMPLE_BLOCKED ? NAME_WAITING : NAME_PREEMPTED);
    return id;
}

/* Until the whole profile has been read, times count from 1970. */
static void add_segment(TableReader *reader)
{
    SampleTable *table = reader->table;
    const Profile *profile = reader->profile;

    stack_mapper_begin(&reader->mapper, &profile->segment);
    VECTOR_FOREACH(stored, &profile->segment.samples) {
        SegmentSample sample = *stored;

        sample.time += profile->recording->info.started_usec;
        sample.stack = add_stack(reader, stored);
        sample.thread =
            stored->thread && !table->omits_threads ? reader->threads_before + stored->thread : 0;
        if (table->weighs_time && !profile_is_in_time(profile))
            sample.weight = profile_sample_usec(profile, stored) * NSEC_PER_USEC;
        VECTOR_PUSH(&table->samples, sample);
    }
    sample_bins_limit(&table->bins, table->origin_usec, &table->samples);
}

/* Returns, by the id of a process's row, the id of that process's first row. */
static uint32_t *find_first_rows(const Recording *recording)
{
    uint32_t *first = must_calloc(recording->processes.n + 1, sizeof *first);

    for (uint32_t id = 1; id <= recording->processes.n; id++) {
        const ProcessRow *row = &recording->processes.items[id - 1];

        first[id] = process_row_continues(recording, row) ? first[row->parent] : id;
    }
    return first;
}

static void add_threads(TableReader *reader)
{
    SampleTable *table = reader->table;
    const Recording *recording = reader->profile->recording;
    const char *by = reader->profile->selection->grouping;
    Window window = filter_window(&reader->profile->selection->filter, recording);
    uint64_t origin = recording->info.started_usec;
    uint64_t length = MAX(info_length_usec(&recording->info), recording->last_time);
    _cleanup_free_ uint32_t *first_rows = find_first_rows(recording);
    _cleanup_(map_free) Map tasks = {};

    reader->threads_before = (uint32_t)table->threads.n;
    VECTOR_EXTEND(&table->threads, table->threads.n + recording->threads.n);
    for (uint32_t id = (uint32_t)recording->threads.n; id > 0; id--) {
        const ThreadRow *row = &recording->threads.items[id - 1];
        const ProcessRow *process = &recording->processes.items[row->process - 1];
        _cleanup_free_ char *title = command_line_title(process);
        uint64_t key = map_key(first_rows[row->process], row->tid);

        if (!map_get(&tasks, key))
            map_put(&tasks, key, reader->threads_before + id);
        table->threads.items[reader->threads_before + id - 1] = (TableThread){
            .recording = reader->recording,
            .process = row->process,
            .pid = process->pid,
            .tid = row->tid,
            .task = (uint32_t)map_get(&tasks, key),
            .name = keep_text(table, row->name),
            .program = keep_text(table, *process->name ? process->name : NAME_UNKNOWN),
            .title = keep_text(table, title),
            .group = by ? keep_text(table, grouping_name(by, &recording->info)) : NULL,
            .start = origin + (uint64_t)MAX(row->started, 0),
            .end = origin + MIN((uint64_t)row->ended, length),
            .is_shown = profile_passes_thread(reader->profile, id) &&
                        (uint64_t)MAX(row->started, 0) < window.end &&
                        (uint64_t)row->ended >= window.start,
        };
    }
}

static void add_events(SampleTable *table, const Profile *profile)
{
    for (uint32_t id = 1; id <= interner_count(&profile->events); id++)
        VECTOR_PUSH(&table->events, { keep_text(table, interner_text(&profile->events, id)),
                                      profile_event_kind(profile, id) });
}

static void count_from_origin(SampleTable *table)
{
    uint64_t origin = table->origin_usec;

    VECTOR_FOREACH(thread, &table->threads) {
        thread->start -= MIN(thread->start, origin);
        thread->end -= MIN(thread->end, origin);
    }
    VECTOR_FOREACH(sample, &table->samples) {
        sample->time -= MIN(sample->time, origin);
        if (!sample->thread)
            continue;

        TableThread *thread = &table->threads.items[sample->thread - 1];
        thread->is_shown = true;
        thread->start = MIN(thread->start, sample->time);
        thread->end = MAX(thread->end, sample->time);
    }
}

static int read_recordings(SampleTable *table, Profile *profile, Error *error)
{
    TableReader reader = { table, profile, .mapper = { extend_by_frame, .userdata = &reader } };
    uint64_t earliest = UINT64_MAX;

    for (; profile_next_recording(profile); reader.recording++) {
        earliest = MIN(earliest, profile->recording->info.started_usec);
        if (table->events.n == 0)
            add_events(table, profile);
        if (!table->omits_threads)
            add_threads(&reader);
        while (profile_next_segment(profile))
            add_segment(&reader);
    }
    stack_mapper_done(&reader.mapper);

    sample_bins_finish(&table->bins, table->origin_usec, &table->samples);
    table->origin_usec = table->origin_usec ?: earliest;
    count_from_origin(table);
    return profile_result(profile, error);
}

int sample_table_read(SampleTable *table, Profile *profile, Error *error)
{
    SampleTable settings = *table;

    profile->reads_wall_time = true;
    profile->needs_cpu_time = table->weighs_time;
    if (!table->has_all_events)
        return read_recordings(table, profile, error);

    profile->wants_all_events = profile->lists_every_event = true;
    int r = read_recordings(table, profile, error);
    profile->wants_all_events = false;
    if (r != -EMEDIUMTYPE)
        return r;

    /* Recordings with different events may still share the one that views read by default. */
    sample_table_done(table);
    *table = settings;
    profile_rewind(profile);
    profile->lists_every_event = false;
    return read_recordings(table, profile, error);
}

static int compare_times(const void *left, const void *right)
{
    const SegmentSample *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: segment_compare_samples(a, b);
}

static int compare_threads(const void *left, const void *right)
{
    const SegmentSample *a = left, *b = right;

    return COMPARE(a->thread, b->thread) ?: compare_times(a, b);
}

void sample_table_sort_by_time(SampleTable *table)
{
    VECTOR_SORT(&table->samples, compare_times);
}

static int compare_weights(const void *left, const void *right)
{
    const TaskSamples *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->items->thread, b->items->thread);
}

Tasks sample_table_split_by_task(SampleTable *table)
{
    Tasks tasks = {};

    VECTOR_FOREACH(sample, &table->samples)
        sample->thread = sample_table_thread(table, sample->thread)->task;
    VECTOR_SORT(&table->samples, compare_threads);

    VECTOR_FOREACH(sample, &table->samples) {
        if (tasks.n == 0 || sample->thread != sample[-1].thread)
            VECTOR_PUSH(&tasks, { sample_table_thread(table, sample->thread), .items = sample });
        tasks.items[tasks.n - 1].n++;
        tasks.items[tasks.n - 1].weight += sample->weight;
    }
    VECTOR_SORT(&tasks, compare_weights);
    return tasks;
}

const TableThread *sample_table_thread(const SampleTable *table, uint32_t id)
{
    static const TableThread unattributed = { .name = NAME_UNATTRIBUTED,
                                              .program = NAME_UNATTRIBUTED,
                                              .title = NAME_UNATTRIBUTED };

    return id ? &table->threads.items[id - 1] : &unattributed;
}

char *task_title(const TableThread *thread)
{
    if (thread->tid == thread->pid)
        return must_asprintf("%s (%u)", thread->title, thread->tid);
    return must_asprintf("%s: %s (%u)", thread->program, thread->name, thread->tid);
}

void sample_table_path(const SampleTable *table, uint32_t stack, IdVector *path)
{
    path->n = 0;
    for (uint32_t node = stack; node; node = table->nodes.items[node - 1].parent)
        VECTOR_PUSH(path, node);
}
