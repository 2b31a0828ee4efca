/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports a recording file: a copy of one recording, or several merged on a common time axis. */
#include "client/analysis/profile.h"
#include "client/formats/exporter.h"
#include "common/recording/writer.h"

/* What to add to one recording's ids and times. */
typedef struct Shift {
    uint32_t events, binaries, processes, threads;
    int64_t time;
} Shift;

static int find_earliest_start(Selection *selection, uint64_t *ret, Error *error)
{
    *ret = UINT64_MAX;
    VECTOR_FOREACH(ref, &selection->recordings) {
        _cleanup_(info_done) RecordingInfo info = {};

        int r = recording_ref_describe(ref, &info, error);
        if (r == -ENOENT && selection_skip_missing(selection, ref))
            continue;
        if (r < 0)
            return r;
        *ret = MIN(*ret, info.started_usec);
    }
    return 0;
}

static int64_t shift_time(int64_t time, const Shift *shift)
{
    return time < 0 ? TIME_UNKNOWN : (int64_t)((uint64_t)time + (uint64_t)shift->time);
}

static void copy_usage(RecordingWriter *writer, const Recording *from, const Shift *shift)
{
    VECTOR_FOREACH(row, &from->usage) {
        row->process += shift->processes;
        writer_add_usage(writer, row);
    }
    VECTOR_FOREACH(row, &from->history) {
        row->process += shift->processes;
        row->time = shift_time(row->time, shift);
        writer_add_history(writer, row);
    }
    VECTOR_FOREACH(pause, &from->pauses) {
        int64_t ended = pause->ended < 0 ? (int64_t)info_length_usec(&from->info) : pause->ended;

        writer_put_pause(
            writer, &(PauseRow){ shift_time(pause->started, shift), shift_time(ended, shift) });
    }
}

/* The profile lets only recordings of the same events through, so their ids need no shift. One may
 * have a further event that is read only on request. */
static void copy_rows(RecordingWriter *writer, const Recording *from, const Shift *shift)
{
    for (size_t i = shift->events; i < from->events.n; i++)
        writer_add_event(writer, &from->events.items[i]);
    VECTOR_FOREACH(problem, &from->problems)
        writer_add_problem(writer, problem);
    VECTOR_FOREACH(rate, &from->rates) {
        rate->time = shift_time(rate->time, shift);
        writer_add_rate(writer, rate);
    }
    VECTOR_FOREACH(binary, &from->binaries)
        writer_add_binary(writer, binary);
    VECTOR_FOREACH(header, &from->program_headers) {
        header->binary += shift->binaries;
        writer_add_program_header(writer, header);
    }
    VECTOR_FOREACH(process, &from->processes) {
        ProcessRow row = *process;

        row.parent += row.parent ? shift->processes : 0;
        row.started = shift_time(row.started, shift);
        row.ended = shift_time(row.ended, shift);
        writer_add_process(writer, &row);
    }
    VECTOR_FOREACH(thread, &from->threads)
        writer_add_thread(writer, &(ThreadRow){ thread->process + shift->processes, thread->tid,
                                                thread->name, shift_time(thread->started, shift),
                                                shift_time(thread->ended, shift) });
}

static void copy_segment(RecordingWriter *writer, Segment *segment, const Shift *shift)
{
    VECTOR_FOREACH(symbol, &segment->symbols)
        symbol->binary += shift->binaries;
    VECTOR_FOREACH(frame, &segment->frames)
        frame->binary += shift->binaries;
    VECTOR_FOREACH(sample, &segment->samples) {
        sample->thread += sample->thread ? shift->threads : 0;
        sample->time += shift->time;
    }
    VECTOR_FOREACH(branch_stack, &segment->branch_stacks) {
        branch_stack->thread += shift->threads;
        branch_stack->time += shift->time;
    }
    writer_add_block(writer, segment);
    writer_end_segment(writer);
}

static int merge(Profile *profile, const char *path, Error *error)
{
    _cleanup_(writer_freep) RecordingWriter *writer = NULL;
    Shift shift = {};
    uint64_t origin;

    int r = find_earliest_start(profile->selection, &origin, error);
    if (r < 0)
        return r;
    r = writer_create(path, false, &writer);
    if (r < 0)
        return error_set(error, r, "cannot write the merged recording: %m");

    profile->wants_all_events = profile->ignores_filter = true;
    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    while (profile_next_recording(profile)) {
        Recording *from = profile->recording;

        shift.time = (int64_t)(from->info.started_usec - origin);
        copy_rows(writer, from, &shift);
        copy_usage(writer, from, &shift);
        while (profile_next_segment(profile))
            copy_segment(writer, &profile->segment, &shift);

        shift.events = MAX(shift.events, (uint32_t)from->events.n);
        shift.binaries += from->binaries.n;
        shift.processes += from->processes.n;
        shift.threads += from->threads.n;
    }
    r = profile_result(profile, error);
    if (r < 0)
        return r;

    /* The earliest recording may have been deleted since it set the clock. */
    profile->info.started_usec = origin;
    r = writer_commit(writer, &profile->info);
    return r < 0 ? error_set(error, r, "cannot write the merged recording: %m") : 0;
}

/* Reads every sample first, so that a damaged recording is not passed on. */
static int copy_recording(const RecordingRef *ref, Output *output, Error *error)
{
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    _cleanup_(segment_free) Segment segment = {};

    int r = recording_ref_open(ref, DETAIL_ALL, &stream, error);
    if (r < 0)
        return r;

    do
        r = stream->next_segment(stream, &segment, error);
    while (r > 0);
    if (r < 0)
        return recording_ref_prefix_error(ref, r, error);

    r = stream->copy(stream, output->stream);
    return r < 0 ? error_set(error, r, "cannot write %s: %m", output->path) : 0;
}

int export_profd(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    if (profile->selection->recordings.n == 1)
        return copy_recording(profile->selection->recordings.items, output, error);
    if (!output->temporary)
        return error_set(error, -EINVAL, "merged recordings go to a regular file; give -o FILE");
    return merge(profile, output->temporary, error);
}
