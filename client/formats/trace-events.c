/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports JSON trace events, which Perfetto reads: each thread's stacks as nested slices, each
 * process's life as an asynchronous slice, and the load as counters. Times are microseconds. */
#include <inttypes.h>

#include "client/analysis/build-samples.h"
#include "client/analysis/summary.h"
#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-steps.h"
#include "client/formats/exporter.h"
#include "client/formats/json/stream.h"

#define COUNTER_POINTS 1000

typedef struct Slice {
    uint32_t node;
    uint64_t start, end;
} Slice;

typedef struct TraceWriter {
    const SampleTable *table;
    FILE *out;
    Texts names; /* of the table's frames, as JSON */
    size_t n_events;

    /* Of the thread that is being written. */
    uint32_t pid, tid;
    VECTOR(Slice) slices;
    IdVector open; /* the indexes of the slices that have not ended, the outermost first */
    IdVector path;
} TraceWriter;

static void trace_writer_done(TraceWriter *writer)
{
    texts_free(&writer->names);
    vector_free(&writer->slices);
    vector_free(&writer->open);
    vector_free(&writer->path);
}

/* The caller adds any other members, and the closing brace. */
static void begin_event(TraceWriter *writer, char phase, uint64_t time)
{
    fprintf(writer->out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64,
            json_separator(writer->n_events++), phase, writer->pid, writer->tid, time);
}

static void write_name(TraceWriter *writer, const char *kind, const char *name)
{
    begin_event(writer, 'M', 0);
    fprintf(writer->out, ",\"name\":\"%s\",\"args\":{\"name\":", kind);
    json_write_text(name, writer->out);
    fputs("}}", writer->out);
}

/* Ends and begins slices at TIME, so that those of STACK are open. */
static void change_stack(TraceWriter *writer, uint32_t stack, uint64_t time)
{
    IdVector *open = &writer->open, *path = &writer->path;
    Slice *slices = writer->slices.items;
    size_t shared = 0;

    sample_table_path(writer->table, stack, path);
    while (shared < open->n && path->n > 0 &&
           slices[open->items[shared]].node == path->items[path->n - 1]) {
        shared++;
        path->n--;
    }
    while (open->n > shared)
        slices[open->items[--open->n]].end = time;
    while (path->n > 0) {
        VECTOR_PUSH(open, (uint32_t)writer->slices.n);
        VECTOR_PUSH(&writer->slices, { path->items[--path->n], .start = time });
    }
}

/* A sample's slice is as long as its weight, and ends at about its time. It follows the previous
 * one directly unless the thread was away for a while, so that jitter splits no call. */
static void find_slices(TraceWriter *writer, const TaskSamples *task)
{
    uint64_t end = 0, nsec = 0;

    writer->slices.n = 0;
    VECTOR_RESERVE(&writer->slices, task->n);
    VECTOR_FOREACH(sample, task) {
        nsec += sample->weight;

        uint64_t length = nsec / NSEC_PER_USEC, start = sample->time - MIN(sample->time, length);
        uint64_t jitter =
            sample->flags & SAMPLE_OFF_CPU ? MIN(length / 2, USEC_PER_MSEC) : length / 2;

        nsec %= NSEC_PER_USEC;
        if (length == 0)
            continue;
        if (writer->open.n == 0 || start > end + jitter) {
            change_stack(writer, 0, end);
            end = start;
        }
        change_stack(writer, sample->stack, end);
        end += length;
    }
    change_stack(writer, 0, end);
}

/* Of slices with the same times, viewers take the first for the outermost. */
static void write_task(TraceWriter *writer, const TaskSamples *task)
{
    writer->pid = task->thread->pid;
    writer->tid = task->thread->tid;
    write_name(writer, "process_name", task->thread->title);
    write_name(writer, "thread_name", task->thread->name);

    find_slices(writer, task);
    VECTOR_FOREACH(slice, &writer->slices) {
        begin_event(writer, 'X', slice->start);
        fprintf(writer->out, ",\"dur\":%" PRIu64 ",\"name\":%s}", slice->end - slice->start,
                writer->names.items[writer->table->nodes.items[slice->node - 1].frame - 1]);
    }
}

static void write_step(TraceWriter *writer, const Timeline *timeline, const Step *step)
{
    writer->pid = writer->tid = step->pid;
    write_name(writer, "process_name", step->title);
    for (const char *phase = "be"; *phase; phase++) {
        begin_event(writer, *phase,
                    timeline->offset_usec + (*phase == 'b' ? step->start : step->end));
        fprintf(writer->out, ",\"cat\":\"process\",\"id2\":{\"local\":\"%#tx\"},\"name\":",
                step - timeline->steps.items + 1);
        json_write_text(step->title, writer->out);
        if (*phase == 'b' && step->command) {
            fputs(",\"args\":{\"command\":", writer->out);
            json_write_text(step->command, writer->out);
            putc('}', writer->out);
        }
        putc('}', writer->out);
    }
}

static void write_counter(TraceWriter *writer, uint64_t time, const char *name, const char *unit,
                          double value)
{
    begin_event(writer, 'C', time);
    fprintf(writer->out, ",\"name\":\"%s\",\"args\":{\"%s\":%.3f}}", name, unit, value);
}

static void write_load(TraceWriter *writer, const Timeline *timeline)
{
    writer->pid = writer->tid = 0;
    for (size_t i = 0, n = timeline_count_parts(timeline, COUNTER_POINTS); i < n; i++) {
        uint64_t start = timeline_part_start(timeline, i, n),
                 end = timeline_part_start(timeline, i + 1, n);
        uint64_t time = timeline->offset_usec + start;

        write_counter(writer, time, "Busy", "CPUs", timeline_busy(timeline, start, end));
        if (timeline->has_usage)
            write_counter(writer, time, "Memory", "MiB",
                          (double)timeline_peak_memory(timeline, start, end) / MIB);
    }
}

int export_trace(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(sample_table_done)
        SampleTable table = { .marks_thread_states = true, .weighs_time = true };
    _cleanup_(trace_writer_done) TraceWriter writer = { &table, .out = output->stream };
    _cleanup_(build_done) Build build = {};
    const char *event = profile->selection->event;

    if (event && event_traits(event_kind_named(event))->is_traced)
        return error_set(
            error, -EINVAL,
            "a trace shows threads over time, and cannot show %s; use speedscope, firefox or html",
            event);

    int r = build_read_with_samples(profile, &build, &table, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(frame, &table.frames) {
        _cleanup_json_ json_object *name =
            json_new_text(names_function(&profile->names, frame->place.function)->name);

        VECTOR_PUSH(&writer.names, must_strdup(json_format(name)));
    }

    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", output->stream);
    _cleanup_vector_ Tasks tasks = sample_table_split_by_task(&table);
    VECTOR_FOREACH(task, &tasks)
        write_task(&writer, task);
    VECTOR_FOREACH(step, &build.timeline.steps)
        if (step->is_shown)
            write_step(&writer, &build.timeline, step);
    write_load(&writer, &build.timeline);
    fputs("]}\n", output->stream);
    diagnose_export(profile);
    return 0;
}
