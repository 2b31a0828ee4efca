/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/critical-path.h"

#include "common/base/alloc.h"

/* A process that waits for another goes on within this time of that one's end. */
#define REACTION_USEC 20000
/* A step is brief if it has less than 1/BRIEF_PARTS of the path, with its descendants. */
#define BRIEF_PARTS 50

typedef struct PathWalk {
    const Jobs *jobs;
    bool *is_visited;
} PathWalk;

static const Step *step_of(const PathWalk *walk, uint32_t id)
{
    return timeline_step(walk->jobs->timeline, id);
}

/* A child that runs in the background can end by chance just after the one in the foreground. */
static uint32_t prefer_foreground(const PathWalk *walk, const uint32_t *ended, size_t n)
{
    const Step *last = step_of(walk, ended[n - 1]);

    if (n < 2 || walk->is_visited[ended[n - 2]])
        return ended[n - 1];

    const Step *other = step_of(walk, ended[n - 2]);
    bool is_coincidence = last->end - other->end < REACTION_USEC &&
                          other->start > last->start + UINT64_C(5) * REACTION_USEC;
    return is_coincidence ? ended[n - 2] : ended[n - 1];
}

/* Returns the step whose end the step ID has waited for at TIME, or zero. */
static uint32_t find_awaited(const PathWalk *walk, uint32_t id, uint64_t time)
{
    const Jobs *jobs = walk->jobs;
    const uint32_t *children = jobs_children_by_end(jobs, id);
    size_t n = jobs_count_ended(jobs, children, jobs->roles[id].n_children, time);

    if (n > 0 && walk->is_visited[children[n - 1]])
        n = 0;
    if (!jobs->roles[id].is_scheduler)
        return n > 0 ? prefer_foreground(walk, children, n) : 0;

    /* A recursive make shares its slots with the others. */
    uint32_t own = n > 0 ? children[n - 1] : 0, other = jobs_last_to_free_slot(jobs, time);
    uint64_t waiting_since = own ? step_of(walk, own)->end : step_of(walk, id)->start;
    bool awaited_slot = other && !walk->is_visited[other] && time < step_of(walk, id)->end &&
                        time - step_of(walk, other)->end < REACTION_USEC &&
                        step_of(walk, other)->end > waiting_since + REACTION_USEC;
    return awaited_slot ? other : own;
}

static int compare_starts(const void *left, const void *right)
{
    const PathStep *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->step, b->step);
}

static CriticalPath list_steps(const PathStep *steps, size_t n)
{
    CriticalPath path = {};

    for (size_t id = 1; id <= n; id++)
        if (steps[id].step)
            VECTOR_PUSH(&path, steps[id]);
    VECTOR_SORT(&path, compare_starts);
    return path;
}

CriticalPath critical_path_parts(const Jobs *jobs)
{
    _cleanup_free_ bool *is_visited = must_calloc(jobs->timeline->steps.n + 1, sizeof *is_visited);
    PathWalk walk = { jobs, is_visited };
    uint64_t time = jobs->timeline->length;
    CriticalPath parts = {};

    for (uint32_t id = 0;;) {
        uint32_t awaited = find_awaited(&walk, id, time);
        if (!awaited && !id)
            return parts;

        uint64_t since =
            awaited ? step_of(&walk, awaited)->end : MIN(step_of(&walk, id)->start, time);
        if (id)
            VECTOR_PUSH(&parts, { id, since, time - MIN(since, time), 1 });
        is_visited[awaited] = true;
        id = awaited ?: step_of(&walk, id)->parent;
        time = since;
    }
}

CriticalPath critical_path_find(const Jobs *jobs)
{
    size_t n = jobs->timeline->steps.n;
    _cleanup_free_ PathStep *steps = must_calloc(n + 1, sizeof *steps);
    _cleanup_vector_ CriticalPath parts = critical_path_parts(jobs);

    VECTOR_FOREACH(part, &parts) {
        part->usec += steps[part->step].usec;
        steps[part->step] = *part;
    }
    return list_steps(steps, n);
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(((const PathStep *)right)->usec, ((const PathStep *)left)->usec)
               ?: compare_starts(left, right);
}

CriticalPath critical_path_outline(const CriticalPath *path, const Timeline *timeline, size_t n)
{
    size_t n_steps = timeline->steps.n;
    _cleanup_free_ PathStep *steps = must_calloc(n_steps + 1, sizeof *steps);
    _cleanup_free_ uint64_t *totals = must_calloc(n_steps + 1, sizeof *totals);

    VECTOR_FOREACH(step, path) {
        steps[step->step] = *step;
        totals[step->step] = step->usec;
    }
    for (uint32_t id = (uint32_t)n_steps; id > 0; id--) {
        uint32_t parent = timeline_step(timeline, id)->parent;
        PathStep *own = &steps[id], *outer = &steps[parent];

        totals[parent] += totals[id];
        if (!parent || !own->step || totals[id] >= timeline->length / BRIEF_PARTS)
            continue;

        *outer = (PathStep){ parent, outer->step ? MIN(outer->start, own->start) : own->start,
                             outer->usec + own->usec, MAX(outer->n_steps, 1) + own->n_steps };
        *own = (PathStep){};
    }

    CriticalPath outline = list_steps(steps, n_steps);
    VECTOR_SORT(&outline, compare_lengths);
    outline.n = MIN(outline.n, n);
    while (outline.n > 1 && outline.items[outline.n - 1].usec < timeline->length / BRIEF_PARTS / 2)
        outline.n--;
    VECTOR_SORT(&outline, compare_starts);
    return outline;
}
