/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline-steps.h"

#define PART_USEC_MIN 10000
#define LONGEST_STEPS 10

size_t timeline_count_parts(const Timeline *timeline, size_t wanted)
{
    return MAX(MIN(wanted, timeline->length / PART_USEC_MIN), 1);
}

uint64_t timeline_part_start(const Timeline *timeline, size_t index, size_t n)
{
    return index == n ? timeline->length : timeline->length / n * index;
}

static int compare_starts(const void *left, const void *right)
{
    const Step *a = *(const Step *const *)left, *b = *(const Step *const *)right;

    return COMPARE(a->start, b->start) ?: COMPARE(a, b);
}

/* A step that works while its children run has little own time, so its CPU time counts instead. */
uint64_t step_length(const Step *step)
{
    return MAX(step->own_usec, MIN(step->cpu_usec, step->end - step->start));
}

static int compare_lengths(const void *left, const void *right)
{
    const Step *a = *(const Step *const *)left, *b = *(const Step *const *)right;

    return COMPARE(step_length(b), step_length(a)) ?: COMPARE(a, b);
}

static Steps list_steps(const Timeline *timeline, int (*compare)(const void *, const void *))
{
    Steps steps = {};

    VECTOR_FOREACH(step, &timeline->steps)
        if (step->is_shown)
            VECTOR_PUSH(&steps, step);
    VECTOR_SORT(&steps, compare);
    return steps;
}

Steps timeline_steps_by_start(const Timeline *timeline)
{
    return list_steps(timeline, compare_starts);
}

Steps timeline_longest_steps(const Timeline *timeline)
{
    Steps steps = list_steps(timeline, compare_lengths);

    steps.n = MIN(steps.n, LONGEST_STEPS);
    return steps;
}
