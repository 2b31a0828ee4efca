/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline.h"

#include "client/analysis/command-line.h"
#include "common/base/clock.h"

#define FIRST_SLOT_USEC 2000
#define SLOTS_MAX 16384

/* Idle periods are looked for in this many parts of the timeline, unless the parts would be too
 * short to hold enough samples. */
#define IDLE_PERIOD_PARTS 200
#define IDLE_PERIOD_PART_USEC_MIN 20000
#define IDLE_PERIOD_PART_SAMPLES_MIN 8
#define IDLE_PERIOD_BUSY_SHARE 0.75
#define IDLE_PERIODS_MAX 10

void timeline_done(Timeline *timeline)
{
    VECTOR_FOREACH(step, &timeline->steps) {
        free(step->command);
        free(step->title);
    }
    vector_free(&timeline->steps);
    vector_free(&timeline->idle_periods);
    vector_free(&timeline->own_intervals);
    interner_free(&timeline->names);
    map_free(&timeline->slots);
    map_free(&timeline->cpus_seen);
}

static uint64_t overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
    start = MAX(start, other_start);
    return MAX(MIN(end, other_end), start) - start;
}

static void describe_step(Timeline *timeline, Step *step, const ProcessRow *row)
{
    step->name = interner_text(&timeline->names, intern(&timeline->names, 0, row->name));
    free(step->command);
    free(step->title);
    step->command = command_line_format(row);
    step->title = command_line_title(row);
}

/* SPAN is the part of the recording that is selected. Until the end, times count from 1970. */
static void add_steps(Timeline *timeline, const Profile *profile, Window span,
                      uint32_t *step_of_row)
{
    const Recording *recording = profile->recording;
    const ProcessRow *rows = recording->processes.items;
    uint64_t origin = recording->info.started_usec;

    for (size_t id = 1; id <= recording->processes.n; id++) {
        const ProcessRow *row = &rows[id - 1],
                         *before = row->parent ? &rows[row->parent - 1] : NULL;
        bool goes_on = before && before->pid == row->pid;
        uint32_t parent = step_of_row[row->parent];

        if (!goes_on)
            VECTOR_PUSH(
                &timeline->steps,
                { parent, row->pid, parent ? timeline->steps.items[parent - 1].depth + 1 : 0,
                  .start =
                      origin + MIN(MAX((uint64_t)MAX(row->started, 0), span.start), span.end) });
        step_of_row[id] = goes_on ? parent : (uint32_t)timeline->steps.n;

        /* A new row with the same start time means only that the user or the cgroup changed. */
        Step *step = &timeline->steps.items[step_of_row[id] - 1];
        if (!goes_on || row->started != before->started)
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

static void widen_slots(Timeline *timeline)
{
    _cleanup_(map_free) Map narrow = TAKE_VALUE(timeline->slots, (Map){});

    timeline->slot_usec *= 2;
    MAP_FOREACH(entry, &narrow)
        map_put(&timeline->slots, entry->key / 2,
                map_get(&timeline->slots, entry->key / 2) + entry->value);
}

/* A sample stands for the time that led up to it. */
static void add_cpu_time(Timeline *timeline, uint64_t start, uint64_t end)
{
    while (timeline->slots.n + (end - start) / timeline->slot_usec > SLOTS_MAX)
        widen_slots(timeline);

    for (uint64_t usec; start < end; start += usec) {
        uint64_t slot = start / timeline->slot_usec;

        usec = MIN(end - start, timeline->slot_usec - start % timeline->slot_usec);
        map_put(&timeline->slots, slot, map_get(&timeline->slots, slot) + usec);
    }
}

/* The CPU time that a sample stands for. */
static uint64_t sample_usec(const Profile *profile, const SegmentSample *sample)
{
    const RecordingInfo *info = &profile->recording->info;
    double stored = (double)MAX(info->totals.samples, 1);
    double taken = stored + (double)info->totals.thinned_samples;
    double cpu_usec = (double)info->totals.cpu_nsec / NSEC_PER_USEC, usec;

    if (profile_is_in_time(profile))
        return (sample->weight + NSEC_PER_USEC / 2) / NSEC_PER_USEC;

    /* With a fixed period, a sample's weight tells how many thinned ones it stands for. */
    if (info->frequency)
        usec = USEC_PER_SEC / (double)info->frequency * taken / stored;
    else if (info->period && info->totals.thinned_samples > 0)
        usec = MIN(cpu_usec * (double)sample->weight / (double)info->period / taken, cpu_usec);
    else
        usec = cpu_usec / stored;
    return (uint64_t)MIN(usec, 0x1p62);
}

static void add_samples(Timeline *timeline, Profile *profile, const uint32_t *step_of_row)
{
    const Recording *recording = profile->recording;

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        uint64_t usec = sample_usec(profile, sample);
        uint64_t end = recording->info.started_usec + sample->time;

        if (sample->flags & (SAMPLE_OFF_CPU | SAMPLE_IDLE))
            continue;
        if (sample->thread) {
            uint32_t step = step_of_row[recording->threads.items[sample->thread - 1].process];
            timeline->steps.items[step - 1].cpu_usec += usec;
        }
        timeline->cpu_usec += usec;
        add_cpu_time(timeline, end - MIN(MIN(usec, sample->time), end), end);
        map_put(&timeline->cpus_seen, sample->cpu, 1);
    }
}

static void add_recording(Timeline *timeline, Profile *profile)
{
    Recording *recording = profile->recording;
    const RecordingInfo *info = &recording->info;
    _cleanup_free_ uint32_t *step_of_row =
        must_calloc(recording->processes.n + 1, sizeof *step_of_row);
    Window span = filter_window(&profile->selection->filter, recording);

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

double timeline_busy(const Timeline *timeline, uint64_t start, uint64_t end)
{
    uint64_t width = timeline->slot_usec, from = timeline->origin_usec + start;
    uint64_t to = timeline->origin_usec + end;
    double usec = 0;

    if (to <= from)
        return 0;
    for (uint64_t slot = from / width; slot <= (to - 1) / width; slot++)
        usec += (double)map_get(&timeline->slots, slot) *
                (double)overlap(from, to, slot * width, (slot + 1) * width) / (double)width;
    return MIN(usec / (double)(to - from), timeline->cpus);
}

/* The one with the most own time, among those of the name that has the most. */
static uint32_t find_typical_step(const Timeline *timeline, uint64_t start, uint64_t end)
{
    _cleanup_(map_free) Map by_name = {}, by_step = {};
    uint64_t best_of_name = 0, best_of_step = 0;
    uint32_t best = 0;

    VECTOR_FOREACH(interval, &timeline->own_intervals) {
        const Step *step = &timeline->steps.items[interval->step - 1];
        uint64_t usec = overlap(start, end, interval->start, interval->end),
                 name = (uintptr_t)step->name;

        /* One that only sleeps counts for little, unless nothing else goes on. */
        uint64_t busy =
            (uint64_t)((double)usec * MIN(1, (double)step->cpu_usec / (double)step->own_usec));
        if (usec > 0) {
            map_put(&by_name, name, map_get(&by_name, name) + busy + usec / 8 + 1);
            map_put(&by_step, interval->step, map_get(&by_step, interval->step) + usec);
        }
    }
    MAP_FOREACH(entry, &by_step) {
        uint64_t of_name = map_get(&by_name, (uintptr_t)timeline->steps.items[entry->key - 1].name);

        if ((COMPARE(of_name, best_of_name) ?: COMPARE(entry->value, best_of_step) ?: COMPARE(entry->key, best)) > 0) {
            best = (uint32_t)entry->key;
            best_of_name = of_name;
            best_of_step = entry->value;
        }
    }
    return best;
}

/* From the typical step outwards, the first that lasts for over USEC of the range. */
static uint32_t find_enclosing_step(const Timeline *timeline, uint64_t start, uint64_t end,
                                    uint64_t usec)
{
    uint32_t id = find_typical_step(timeline, start, end);

    for (const Step *step; id; id = step->parent) {
        step = &timeline->steps.items[id - 1];
        if (overlap(start, end, step->start, step->end) > usec)
            break;
    }
    return id;
}

uint32_t timeline_main_step(const Timeline *timeline, uint64_t start, uint64_t end)
{
    return find_enclosing_step(timeline, start, end, (end - start) / 10);
}

static int compare_idle_periods(const void *left, const void *right, void *cpus)
{
    const IdlePeriod *a = left, *b = right;
    double n = *(uint32_t *)cpus;

    return COMPARE((n - b->busy) * (double)(b->end - b->start),
                   (n - a->busy) * (double)(a->end - a->start));
}

static void find_idle_periods(Timeline *timeline, uint64_t frequency)
{
    uint64_t part = MAX(MAX(timeline->length / IDLE_PERIOD_PARTS, IDLE_PERIOD_PART_USEC_MIN),
                        frequency ? IDLE_PERIOD_PART_SAMPLES_MIN * USEC_PER_SEC / frequency : 0);
    size_t kept = 0;

    for (uint64_t start = 0, end; start < timeline->length; start = end) {
        IdlePeriod *last = timeline->idle_periods.n > 0
                               ? &timeline->idle_periods.items[timeline->idle_periods.n - 1]
                               : NULL;

        end = start + MIN(part, timeline->length - start);
        if (timeline_busy(timeline, start, end) > IDLE_PERIOD_BUSY_SHARE * timeline->cpus)
            continue;

        /* A single busy part does not end an idle period. */
        if (last && start - last->end <= part)
            last->end = end;
        else
            VECTOR_PUSH(&timeline->idle_periods, { .start = start, .end = end });
    }

    VECTOR_FOREACH(period, &timeline->idle_periods) {
        period->busy = timeline_busy(timeline, period->start, period->end);
        if (period->end - period->start >= MIN(2 * part, timeline->length))
            timeline->idle_periods.items[kept++] = *period;
    }
    if (kept > 1)
        qsort_r(timeline->idle_periods.items, kept, sizeof(IdlePeriod), compare_idle_periods,
                &timeline->cpus);
    timeline->idle_periods.n = MIN(kept, IDLE_PERIODS_MAX);
    VECTOR_FOREACH(period, &timeline->idle_periods)
        period->within = find_enclosing_step(timeline, period->start, period->end,
                                             (period->end - period->start) / 3 * 2);
}

int timeline_read(Profile *profile, Timeline *ret, Error *error)
{
    *ret = (Timeline){ .origin_usec = UINT64_MAX, .slot_usec = FIRST_SLOT_USEC };
    profile->reads_wall_time = true;
    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    while (profile_next_recording(profile))
        add_recording(ret, profile);

    int r = profile_result(profile, error);
    if (r < 0)
        return r;

    ret->origin_usec = MIN(ret->origin_usec, ret->end_usec);
    ret->length = ret->end_usec - ret->origin_usec;
    ret->offset_usec = profile->selection->filter.from_usec;
    ret->cpus = (uint32_t)MAX(MAX(ret->cpus, ret->cpus_seen.n), 1);
    ret->cpus = (uint32_t)MIN(ret->cpus, profile->selection->filter.cpus.n ?: SIZE_MAX);
    while (ret->length / ret->slot_usec > SLOTS_MAX)
        widen_slots(ret);

    VECTOR_FOREACH(step, &ret->steps) {
        step->start -= MIN(step->start, ret->origin_usec);
        step->end -= MIN(step->end, ret->origin_usec);
    }
    find_own_intervals(ret);
    find_idle_periods(ret, profile->info.frequency);
    return 0;
}
