/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/jobs.h"

#include "client/analysis/command-line.h"
#include "common/base/alloc.h"

typedef struct Scheduler {
    const char *name;
    bool fills_cpus; /* without -j, it has a slot for each CPU or more */
    bool is_utility; /* below another scheduler, it is one of that one's jobs */
} Scheduler;

static const Scheduler schedulers[] = {
    { .name = "make" },
    { .name = "gmake" },
    { .name = "bmake" },
    { .name = "remake" },
    { .name = "ctest" },
    { .name = "scons" },
    { "ninja", .fills_cpus = true },
    { "samu", .fills_cpus = true },
    { "cargo", .fills_cpus = true },
    { "go", .fills_cpus = true },
    { "parallel", .fills_cpus = true, .is_utility = true },
    { "xargs", .is_utility = true },
};

void jobs_done(Jobs *jobs)
{
    free(jobs->roles);
    vector_free(&jobs->by_start);
    vector_free(&jobs->by_end);
    vector_free(&jobs->slot_jobs);
    vector_free(&jobs->levels);
}

static const Scheduler *find_scheduler(const char *name)
{
    ARRAY_FOREACH(known, schedulers)
        if (streq(known->name, name))
            return known;
    return NULL;
}

static int compare_ends(const void *left, const void *right, void *timeline)
{
    const Step *a = timeline_step(timeline, *(const uint32_t *)left);
    const Step *b = timeline_step(timeline, *(const uint32_t *)right);

    return COMPARE(a->end, b->end) ?: COMPARE(a, b);
}

static int compare_siblings_by_start(const void *left, const void *right, void *timeline)
{
    const Step *a = timeline_step(timeline, *(const uint32_t *)left);
    const Step *b = timeline_step(timeline, *(const uint32_t *)right);

    return COMPARE(a->parent, b->parent) ?: COMPARE(a->start, b->start) ?: COMPARE(a, b);
}

static int compare_siblings_by_end(const void *left, const void *right, void *timeline)
{
    const Step *a = timeline_step(timeline, *(const uint32_t *)left);
    const Step *b = timeline_step(timeline, *(const uint32_t *)right);

    return COMPARE(a->parent, b->parent) ?: compare_ends(left, right, timeline);
}

static void sort_steps(const Jobs *jobs, IdVector *steps,
                       int (*compare)(const void *, const void *, void *))
{
    if (steps->n > 1)
        qsort_r(steps->items, steps->n, sizeof *steps->items, compare, (void *)jobs->timeline);
}

static void find_children(Jobs *jobs)
{
    const Timeline *timeline = jobs->timeline;

    VECTOR_RESERVE(&jobs->by_start, timeline->steps.n);
    for (uint32_t id = 1; id <= timeline->steps.n; id++)
        if (timeline_step(timeline, id)->end > timeline_step(timeline, id)->start)
            VECTOR_PUSH(&jobs->by_start, id);

    VECTOR_RESERVE(&jobs->by_end, jobs->by_start.n);
    VECTOR_APPEND(&jobs->by_end, &jobs->by_start);
    sort_steps(jobs, &jobs->by_start, compare_siblings_by_start);
    sort_steps(jobs, &jobs->by_end, compare_siblings_by_end);

    for (uint32_t i = 0; i < jobs->by_start.n; i++) {
        StepRole *parent = &jobs->roles[timeline_step(timeline, jobs->by_start.items[i])->parent];

        if (parent->n_children++ == 0)
            parent->first_child = i;
    }
}

static void find_roles(Jobs *jobs)
{
    const Timeline *timeline = jobs->timeline;
    StepRole *roles = jobs->roles;

    for (uint32_t id = 1; id <= timeline->steps.n; id++) {
        const Step *step = timeline_step(timeline, id);
        const Scheduler *scheduler = find_scheduler(step->name);

        roles[id].is_scheduled =
            roles[step->parent].is_scheduler || roles[step->parent].is_scheduled;
        roles[id].is_scheduler = scheduler && roles[id].n_children > 0 &&
                                 !(scheduler->is_utility && roles[id].is_scheduled);
    }

    roles[0].is_container = true;
    for (uint32_t id = (uint32_t)timeline->steps.n; id > 0; id--) {
        const Step *step = timeline_step(timeline, id);

        roles[id].is_container |= roles[id].is_scheduler;
        roles[step->parent].is_container |= roles[id].is_container;
    }
    for (uint32_t id = 1; id <= timeline->steps.n; id++) {
        const Step *step = timeline_step(timeline, id);
        const StepRole *parent = &roles[step->parent];

        roles[id].is_job =
            parent->is_container && !roles[id].is_container && step->end > step->start;
        if (roles[id].is_job && roles[id].is_scheduled)
            VECTOR_PUSH(&jobs->slot_jobs, id);
    }
    sort_steps(jobs, &jobs->slot_jobs, compare_ends);
}

/* Returns the most slots that a scheduler was told to have, or zero. MOST_USED is what was seen. */
static uint32_t count_asked_slots(const Jobs *jobs, uint32_t most_used)
{
    const Timeline *timeline = jobs->timeline;
    uint32_t most = 0;

    for (uint32_t id = 1; id <= timeline->steps.n; id++) {
        const Step *step = timeline_step(timeline, id);
        uint32_t asked = step->jobs_option;

        if (!jobs->roles[id].is_scheduler)
            continue;
        if (asked == JOBS_UNLIMITED)
            asked = MAX(most_used + 1, timeline->cpus);
        if (asked == 0 && step->command && find_scheduler(step->name)->fills_cpus)
            asked = timeline->cpus;
        most = MAX(most, asked);
    }
    return MIN(most, JOBS_MAX);
}

typedef struct SlotChange {
    uint64_t time;
    bool is_start;
} SlotChange;

static int compare_changes(const void *left, const void *right)
{
    const SlotChange *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->is_start, b->is_start);
}

/* A shell below a scheduler can run several commands at once in its one slot, so only a scheduler's
 * own jobs tell how many slots there are. */
static void find_levels(Jobs *jobs)
{
    _cleanup_vector_ VECTOR(SlotChange) changes = {};
    uint64_t free_since = 0;
    uint32_t n_used = 0;

    VECTOR_FOREACH(id, &jobs->slot_jobs) {
        const Step *job = timeline_step(jobs->timeline, *id);

        if (!jobs->roles[job->parent].is_scheduler)
            continue;
        VECTOR_PUSH(&changes, { job->start, .is_start = true });
        VECTOR_PUSH(&changes, { job->end, .is_start = false });
    }
    VECTOR_SORT(&changes, compare_changes);
    VECTOR_FOREACH(change, &changes) {
        n_used = change->is_start ? n_used + 1 : n_used - 1;
        VECTOR_PUSH(&jobs->levels, { change->time, .n_used = n_used });
        jobs->n_slots = MAX(jobs->n_slots, n_used);
    }
    if (jobs->n_slots > 0)
        jobs->n_slots = MAX(jobs->n_slots, count_asked_slots(jobs, jobs->n_slots));

    n_used = 0;
    VECTOR_FOREACH(level, &jobs->levels) {
        if (TAKE_VALUE(n_used, level->n_used) == jobs->n_slots)
            free_since = level->time;
        level->free_since = free_since;
    }
}

void jobs_find(const Timeline *timeline, Jobs *ret)
{
    *ret = (Jobs){ timeline, .roles = must_calloc(timeline->steps.n + 1, sizeof *ret->roles) };
    find_children(ret);
    find_roles(ret);
    find_levels(ret);
}

size_t jobs_count_ended(const Jobs *jobs, const uint32_t *steps, size_t n, uint64_t time)
{
    size_t low = 0;

    while (low < n) {
        size_t middle = low + (n - low) / 2;

        if (timeline_step(jobs->timeline, steps[middle])->end <= time)
            low = middle + 1;
        else
            n = middle;
    }
    return low;
}

uint32_t jobs_last_to_free_slot(const Jobs *jobs, uint64_t time)
{
    size_t n = jobs_count_ended(jobs, jobs->slot_jobs.items, jobs->slot_jobs.n, time);

    return n > 0 ? jobs->slot_jobs.items[n - 1] : 0;
}

uint64_t jobs_slot_free_usec(const Jobs *jobs, uint64_t time)
{
    size_t next = time > 0 ? VECTOR_UPPER_BOUND(&jobs->levels, time, time - 1) : 0;
    const SlotLevel *level = next > 0 ? &jobs->levels.items[next - 1] : NULL;

    if (!level)
        return time;
    return level->n_used == jobs->n_slots ? 0 : time - level->free_since;
}
