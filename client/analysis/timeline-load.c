/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline-load.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

#define SLOTS_MAX 16384
/* A forged file's sizes must not overflow their sum. */
#define RSS_BYTES_MAX (UINT64_C(1) << 42)

static void widen(Map *slots)
{
    _cleanup_(map_free) Map narrow = TAKE_VALUE(*slots, (Map){});

    MAP_FOREACH(entry, &narrow)
        map_add(slots, entry->key / 2, entry->value);
}

static void widen_slots(Timeline *timeline)
{
    timeline->slot_usec *= 2;
    widen(&timeline->busy_slots);
    widen(&timeline->queued_slots);
}

/* Spreads AMOUNT evenly over the time from START to END. */
static void spread(Timeline *timeline, Map *slots, uint64_t start, uint64_t end, uint64_t amount)
{
    while (slots->n + (end - start) / timeline->slot_usec > SLOTS_MAX)
        widen_slots(timeline);

    while (start < end && amount > 0) {
        uint64_t usec = MIN(end - start, timeline->slot_usec - start % timeline->slot_usec);
        uint64_t part = (uint64_t)((unsigned __int128)amount * usec / (end - start));

        map_add(slots, start / timeline->slot_usec, part);
        amount -= part;
        start += usec;
    }
}

void timeline_add_cpu_time(Timeline *timeline, uint64_t start, uint64_t end)
{
    spread(timeline, &timeline->busy_slots, start, end, end - start);
}

/* Where a step's history stands. */
typedef struct History {
    uint64_t time, rss_bytes, queued_nsec;
    uint64_t end; /* of the step, whatever range is selected */
    bool has_begun, has_memory;
} History;

/* The step has waited for QUEUED_NSEC in all by TIME. */
static void add_queued(Timeline *timeline, Step *step, History *history, uint64_t time,
                       uint64_t queued_nsec)
{
    uint64_t since = history->time,
             usec = (queued_nsec - MIN(queued_nsec, history->queued_nsec)) / NSEC_PER_USEC;
    uint64_t inside = overlap(since, time, step->start, step->end);

    history->time = MAX(since, time);
    history->queued_nsec = MAX(history->queued_nsec, queued_nsec);
    if (inside == 0)
        return;

    usec = (uint64_t)((unsigned __int128)usec * inside / (time - since));
    step->queued_usec += usec;
    since = MAX(since, step->start);
    if (step->is_shown)
        spread(timeline, &timeline->queued_slots, since, since + inside, usec);
}

static void set_memory(Timeline *timeline, const Step *step, History *history, uint64_t time,
                       uint64_t rss_bytes)
{
    rss_bytes = MIN(rss_bytes, RSS_BYTES_MAX);
    if (step->is_shown && rss_bytes != history->rss_bytes)
        VECTOR_PUSH(&timeline->memory, { MIN(MAX(time, step->start), step->end),
                                         (int64_t)rss_bytes - (int64_t)history->rss_bytes });
    history->rss_bytes = rss_bytes;
}

/* A step without a history was small or brief, and counts with its peak throughout. */
static void end_history(Timeline *timeline, Step *step, History *history)
{
    add_queued(timeline, step, history, history->end, step->usage.queued_nsec);
    if (!history->has_memory)
        set_memory(timeline, step, history, step->start, step->usage.peak_rss_bytes);
    set_memory(timeline, step, history, step->end, 0);
}

/* Until its exec, a forked process has its parent's memory. */
static bool precedes_first_exec(const Recording *recording, uint32_t id)
{
    const ProcessRow *row = &recording->processes.items[id - 1];

    return !row->usage && row->started >= 0 && row->parent &&
           !process_row_continues(recording, row);
}

static void add_row_usage(Step *step, History *history, const Recording *recording,
                          const ProcessRow *row)
{
    uint64_t origin = recording->info.started_usec;

    if (!TAKE_VALUE(history->has_begun, true))
        history->time = origin + (uint64_t)MAX(row->started, 0);
    history->end =
        origin + (row->ended < 0 ? info_length_usec(&recording->info) : (uint64_t)row->ended);
    if (!row->usage)
        return;

    const UsageRow *used = &recording->usage.items[row->usage - 1];
    step->has_usage = true;
    step->exit_status = used->exit_status;
    resource_usage_add(&step->usage, &used->usage);
}

void timeline_add_usage(Timeline *timeline, const Recording *recording, const uint32_t *step_of_row,
                        Window span)
{
    uint32_t first = recording->processes.n > 0 ? step_of_row[1] : (uint32_t)timeline->steps.n + 1;
    size_t n = timeline->steps.n + 1 - first;
    _cleanup_free_ History *histories = must_calloc(n + 1, sizeof *histories);
    uint64_t origin = recording->info.started_usec;

    for (uint32_t id = 1; id <= recording->processes.n; id++)
        add_row_usage(&timeline->steps.items[step_of_row[id] - 1],
                      &histories[step_of_row[id] - first], recording,
                      &recording->processes.items[id - 1]);

    for (size_t i = 0; i < n; i++) {
        Step *step = &timeline->steps.items[first - 1 + i];

        step->is_inside = histories[i].time >= origin + span.start && histories[i].end <= step->end;
        step->work_usec = step->has_usage && step->is_inside
                              ? (step->usage.user_nsec + step->usage.system_nsec) / NSEC_PER_USEC
                              : step->cpu_usec;
    }

    VECTOR_FOREACH(row, &recording->history) {
        Step *step = &timeline->steps.items[step_of_row[row->process] - 1];
        History *history = &histories[step_of_row[row->process] - first];

        add_queued(timeline, step, history, origin + (uint64_t)row->time, row->queued_nsec);
        if (precedes_first_exec(recording, row->process))
            continue;
        history->has_memory = true;
        set_memory(timeline, step, history, origin + (uint64_t)row->time, row->rss_bytes);
    }
    for (size_t i = 0; i < n; i++)
        end_history(timeline, &timeline->steps.items[first - 1 + i], &histories[i]);

    VECTOR_FOREACH(pause, &recording->pauses) {
        uint64_t start = MAX((uint64_t)pause->started, span.start),
                 end = MIN((uint64_t)pause->ended, span.end);

        if (start < end)
            VECTOR_PUSH(&timeline->pauses, { origin + start, origin + end });
    }
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(((const MemoryLevel *)left)->time, ((const MemoryLevel *)right)->time);
}

void timeline_finish_load(Timeline *timeline)
{
    size_t kept = 0;
    int64_t bytes = 0;

    while (timeline->length / timeline->slot_usec > SLOTS_MAX)
        widen_slots(timeline);

    VECTOR_SORT(&timeline->memory, compare_changes);
    VECTOR_FOREACH(change, &timeline->memory) {
        MemoryLevel level = { change->time - MIN(change->time, timeline->origin_usec),
                              bytes += change->bytes };

        kept -= kept > 0 && timeline->memory.items[kept - 1].time == level.time;
        timeline->memory.items[kept++] = level;
    }
    timeline->memory.n = kept;
    timeline->paused_usec =
        timeline->length - timeline_recorded_usec(timeline, 0, timeline->length);
}

uint64_t timeline_recorded_usec(const Timeline *timeline, uint64_t start, uint64_t end)
{
    uint64_t usec = end - MIN(start, end), origin = timeline->origin_usec;

    VECTOR_FOREACH(pause, &timeline->pauses)
        usec -= MIN(usec, overlap(origin + start, origin + end, pause->start, pause->end));
    return usec;
}

static double average(const Timeline *timeline, const Map *slots, uint64_t start, uint64_t end)
{
    uint64_t width = timeline->slot_usec, from = timeline->origin_usec + start;
    uint64_t to = timeline->origin_usec + end,
             recorded = timeline_recorded_usec(timeline, start, end);
    double usec = 0;

    if (recorded == 0 || to <= from)
        return 0;

    for (uint64_t slot = from / width; slot <= (to - 1) / width; slot++)
        usec += (double)map_get(slots, slot) *
                (double)overlap(from, to, slot * width, (slot + 1) * width) / (double)width;
    return usec / (double)recorded;
}

double timeline_busy(const Timeline *timeline, uint64_t start, uint64_t end)
{
    return MIN(average(timeline, &timeline->busy_slots, start, end), timeline->cpus);
}

double timeline_queued(const Timeline *timeline, uint64_t start, uint64_t end)
{
    return average(timeline, &timeline->queued_slots, start, end);
}

double timeline_starved(const Timeline *timeline, uint64_t start, uint64_t end)
{
    return MIN(timeline_queued(timeline, start, end),
               timeline->cpus - timeline_busy(timeline, start, end));
}

uint64_t timeline_peak_memory(const Timeline *timeline, uint64_t start, uint64_t end)
{
    size_t next = VECTOR_UPPER_BOUND(&timeline->memory, time, start);
    int64_t peak = next > 0 ? timeline->memory.items[next - 1].bytes : 0;

    for (; next < timeline->memory.n && timeline->memory.items[next].time < end; next++)
        peak = MAX(peak, timeline->memory.items[next].bytes);
    return (uint64_t)MAX(peak, 0);
}
