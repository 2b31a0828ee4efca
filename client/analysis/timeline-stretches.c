/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline-stretches.h"

#include <stdlib.h>

#include "client/analysis/timeline-load.h"
#include "common/base/clock.h"

/* Stretches are looked for in this many parts of the timeline, unless the parts would be too short
 * to hold enough samples. */
#define PARTS 200
#define PART_USEC_MIN 20000
#define PART_SAMPLES_MIN 8
#define STRETCHES_MAX 10
/* A part is starved if its tasks waited for this share of the time that they were runnable. Less
 * than that is usual for brief processes, which wait at each wake-up. */
#define STARVED_SHARE 0.25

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

uint64_t idle_stretch_waste(const Timeline *timeline, const Stretch *stretch)
{
    double wanted = MIN(stretch->busy + stretch->starved, timeline->cpus);

    return (uint64_t)((double)(stretch->end - stretch->start) * (1 - wanted / timeline->cpus));
}

uint64_t starved_stretch_waste(const Stretch *stretch)
{
    /* Tasks that mostly sleep lose only the time that they wait. */
    double wanted = MAX(stretch->busy + stretch->starved, 1);

    return (uint64_t)((double)(stretch->end - stretch->start) * stretch->starved / wanted);
}

static int compare_idle(const void *left, const void *right, void *timeline)
{
    return COMPARE(idle_stretch_waste(timeline, right), idle_stretch_waste(timeline, left));
}

static int compare_starved(const void *left, const void *right, void *timeline)
{
    return COMPARE(starved_stretch_waste(right), starved_stretch_waste(left));
}

static Stretch measure(const Timeline *timeline, uint64_t start, uint64_t end)
{
    return (Stretch){ start, end, timeline_busy(timeline, start, end),
                      .starved = timeline_starved(timeline, start, end) };
}

/* A single part of another sort does not end a stretch, unless it holds a pause. */
static void add_part(const Timeline *timeline, Stretches *stretches, Stretch part,
                     uint64_t part_usec)
{
    Stretch *last = stretches->n > 0 ? &stretches->items[stretches->n - 1] : NULL;

    if (last && part.start - last->end <= part_usec &&
        timeline_recorded_usec(timeline, last->end, part.start) == part.start - last->end)
        last->end = part.end;
    else
        VECTOR_PUSH(stretches, part);
}

static void rank(const Timeline *timeline, Stretches *stretches, uint64_t shortest,
                 int (*compare)(const void *, const void *, void *))
{
    size_t kept = 0;

    VECTOR_FOREACH(stretch, stretches)
        if (stretch->end - stretch->start >= shortest)
            stretches->items[kept++] = measure(timeline, stretch->start, stretch->end);
    if (kept > 1)
        qsort_r(stretches->items, kept, sizeof(Stretch), compare, (void *)timeline);

    stretches->n = MIN(kept, STRETCHES_MAX);
    VECTOR_FOREACH(stretch, stretches)
        stretch->within = find_enclosing_step(timeline, stretch->start, stretch->end,
                                              (stretch->end - stretch->start) / 3 * 2);
}

void timeline_find_stretches(Timeline *timeline, uint64_t frequency)
{
    uint64_t usec = MAX(MAX(timeline->length / PARTS, PART_USEC_MIN),
                        frequency ? PART_SAMPLES_MIN * USEC_PER_SEC / frequency : 0);
    double enough = BUSY_SHARE * timeline->cpus;

    for (uint64_t start = 0, end; start < timeline->length; start = end) {
        end = start + MIN(usec, timeline->length - start);
        if (timeline_recorded_usec(timeline, start, end) < end - start)
            continue;

        Stretch part = measure(timeline, start, end);
        uint64_t lost = starved_stretch_waste(&part);

        timeline->starved_usec += lost;
        if (part.busy <= enough && (double)lost >= STARVED_SHARE * (double)(end - start))
            add_part(timeline, &timeline->starved, part, usec);
        if (part.busy + part.starved <= enough)
            add_part(timeline, &timeline->idle, part, usec);
    }
    rank(timeline, &timeline->idle, MIN(2 * usec, timeline->length), compare_idle);
    rank(timeline, &timeline->starved, MIN(2 * usec, timeline->length), compare_starved);
}
