/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline-reader.h"

#include "client/analysis/command-line.h"
#include "client/analysis/compiles.h"
#include "client/analysis/file-uses.h"
#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-stretches.h"
#include "common/base/clock.h"

#define FIRST_SLOT_USEC 2000

static void describe_step(Timeline *timeline, Step *step, const ProcessRow *row)
{
    step->name = interner_text(&timeline->names, intern(&timeline->names, 0, row->name));
    free(step->command);
    free(step->title);
    step->command = command_line_format(row);
    step->title = command_line_title(row);
    step->jobs_option = command_line_jobs(row);
}

/* SPAN is the part of the recording that is selected. Until the end, times count from 1970. */
static void add_steps(Timeline *timeline, const Profile *profile, Window span,
                      uint32_t *step_of_row)
{
    const Recording *recording = profile->recording;
    const ProcessRow *rows = recording->processes.items;
    uint64_t origin = recording->info.started_usec;

    for (size_t id = 1; id <= recording->processes.n; id++) {
        const ProcessRow *row = &rows[id - 1];
        bool goes_on = process_row_continues(recording, row);
        uint32_t parent = step_of_row[row->parent];

        if (!goes_on)
            VECTOR_PUSH(
                &timeline->steps,
                { parent, row->pid, parent ? timeline->steps.items[parent - 1].depth + 1 : 0,
                  .start = origin + MIN(MAX((uint64_t)MAX(row->started, 0), span.start), span.end),
                  .exit_status = EXIT_STATUS_UNKNOWN });
        step_of_row[id] = goes_on ? parent : (uint32_t)timeline->steps.n;

        /* A new row with the same start time means only that the user or the cgroup changed. */
        Step *step = &timeline->steps.items[step_of_row[id] - 1];
        if (!goes_on || row->started != rows[row->parent - 1].started)
            describe_step(timeline, step, row);
        step->end = MAX(step->start, origin + MIN((uint64_t)row->ended, span.end));
    }

    for (size_t id = 1; id <= recording->threads.n; id++) {
        Step *step =
            &timeline->steps.items[step_of_row[recording->threads.items[id - 1].process] - 1];
        step->is_shown |=
            profile_passes_thread(profile, id) && step->pid && step->end > step->start;
    }
}

static void add_samples(Timeline *timeline, Profile *profile, const uint32_t *step_of_row)
{
    const Recording *recording = profile->recording;

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        uint64_t usec = profile_sample_usec(profile, sample);
        uint64_t end = recording->info.started_usec + sample->time;

        if (sample->flags & (SAMPLE_OFF_CPU | SAMPLE_IDLE))
            continue;
        if (sample->thread) {
            uint32_t step = step_of_row[recording->threads.items[sample->thread - 1].process];
            timeline->steps.items[step - 1].cpu_usec += usec;
        }
        timeline->cpu_usec += usec;
        timeline_add_cpu_time(timeline, end - MIN(MIN(usec, sample->time), end), end);
        map_put(&timeline->cpus_seen, sample->cpu, 1);
    }
}

static void add_sources(Timeline *timeline, const Recording *recording, const uint32_t *step_of_row)
{
    _cleanup_(compiles_done) Compiles compiles = {};

    compiles_find(recording, &compiles);
    for (size_t id = 1; id <= recording->processes.n; id++) {
        const Compile *compile = &compiles.of_process[id];

        if (compile->is_compiler_proper)
            timeline->steps.items[step_of_row[id] - 1].source =
                intern(&timeline->sources, 0, interner_text(&compiles.sources, compile->source));
    }
}

static void add_file_use(uint32_t reader, uint32_t writer, void *userdata)
{
    Timeline *timeline = userdata;

    VECTOR_PUSH(&timeline->file_uses, { reader, writer });
}

static void add_recording(Timeline *timeline, Profile *profile)
{
    Recording *recording = profile->recording;
    const RecordingInfo *info = &recording->info;
    Window span = filter_window(&profile->selection->filter, recording);
    size_t n_rows = recording->processes.n + 1;
    uint32_t *step_of_row = must_calloc(n_rows, sizeof *step_of_row);

    VECTOR_PUSH(&timeline->steps_of_rows, { step_of_row, n_rows, n_rows });

    span.end = MIN(span.end, info->ended_usec
                                 ? info->ended_usec - MIN(info->ended_usec, info->started_usec)
                                 : recording->last_time);
    span.start = MIN(span.start, span.end);
    if (span.start < span.end) {
        timeline->origin_usec = MIN(timeline->origin_usec, info->started_usec + span.start);
        timeline->end_usec = MAX(timeline->end_usec, info->started_usec + span.end);
    }
    timeline->cpus = MAX(timeline->cpus, (uint32_t)info->cpu_count);

    add_steps(timeline, profile, span, step_of_row);
    while (profile_next_segment(profile))
        add_samples(timeline, profile, step_of_row);

    timeline->has_usage |= recording->usage.n > 0;
    timeline_add_usage(timeline, recording, step_of_row, span);
    add_sources(timeline, recording, step_of_row);
    file_uses_find(recording, step_of_row, add_file_use, timeline);
}

static bool is_whole(const Timeline *timeline, const Profile *profile)
{
    SampleFilter rest = profile->selection->filter;

    rest.from_usec = rest.to_usec = 0;
    return profile->ids.n == 1 && timeline->paused_usec == 0 && !filter_splits_recordings(&rest) &&
           (streq(profile->info.scope, "command") || streq(profile->info.scope, "process"));
}

static int compare_by_parent(const void *left, const void *right, void *steps)
{
    const Step *a = (Step *)steps + *(const uint32_t *)left - 1;
    const Step *b = (Step *)steps + *(const uint32_t *)right - 1;

    return COMPARE(a->parent, b->parent) ?: COMPARE(a->start, b->start);
}

static void add_turn(Timeline *timeline, uint32_t id, uint64_t start, uint64_t end)
{
    Step *step = &timeline->steps.items[id - 1];

    end = MIN(end, step->end);
    if (start < end && step->is_shown) {
        step->own_usec += end - start;
        VECTOR_PUSH(&timeline->own_intervals, { id, start, end });
    }
}

static void find_own_intervals(Timeline *timeline)
{
    size_t n = timeline->steps.n, next = 0;
    _cleanup_free_ uint32_t *order = must_calloc(n + 1, sizeof *order);
    Step *steps = timeline->steps.items;

    for (uint32_t i = 0; i < n; i++)
        order[i] = i + 1;
    qsort_r(order, n, sizeof *order, compare_by_parent, steps);

    for (uint32_t id = 1; id <= n; id++) {
        uint64_t at = steps[id - 1].start;

        for (; next < n && steps[order[next] - 1].parent <= id; next++) {
            const Step *child = &steps[order[next] - 1];

            if (child->parent == id) {
                add_turn(timeline, id, at, child->start);
                at = MAX(at, child->end);
            }
        }
        add_turn(timeline, id, at, steps[id - 1].end);
    }
}

int timeline_read(Profile *profile, Timeline *ret, Error *error)
{
    *ret = (Timeline){ .origin_usec = UINT64_MAX, .slot_usec = FIRST_SLOT_USEC };
    profile->reads_wall_time = profile->needs_cpu_time = true;
    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    while (profile_next_recording(profile))
        add_recording(ret, profile);
    profile->needs_cpu_time = false;

    int r = profile_result(profile, error);
    if (r < 0)
        return r;

    ret->origin_usec = MIN(ret->origin_usec, ret->end_usec);
    ret->length = ret->end_usec - ret->origin_usec;
    ret->offset_usec = profile->selection->filter.from_usec;
    ret->cpus = (uint32_t)MAX(MAX(ret->cpus, ret->cpus_seen.n), 1);
    ret->cpus = (uint32_t)MIN(ret->cpus, profile->selection->filter.cpus.n ?: SIZE_MAX);
    timeline_finish_load(ret);
    ret->is_whole = is_whole(ret, profile);

    VECTOR_FOREACH(step, &ret->steps) {
        step->start -= MIN(step->start, ret->origin_usec);
        step->end -= MIN(step->end, ret->origin_usec);
    }
    find_own_intervals(ret);
    timeline_find_stretches(ret, profile->info.frequency);
    return 0;
}
