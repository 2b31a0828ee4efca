/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shape of a build, as its process tree shows it.
 *
 * A scheduler is a program such as make, which runs as many jobs at a time as -j allows. A
 * container is a scheduler or an ancestor of one. A job is a child of a container that is not one
 * itself, together with its descendants. It needs a slot if it runs below a scheduler. */
#pragma once

#include "client/analysis/timeline.h"

#define JOBS_MAX 1024

typedef struct StepRole {
    bool is_scheduler, is_container, is_job;
    bool is_scheduled;                /* it descends from a scheduler */
    uint32_t first_child, n_children; /* in `by_start` and in `by_end` */
} StepRole;

/* A time from which on this many slots were in use. */
typedef struct SlotLevel {
    uint64_t time;
    uint32_t n_used;
    uint64_t
        free_since; /* since when fewer than all have been in use; only valid while that is so */
} SlotLevel;

typedef struct Jobs {
    const Timeline *timeline;
    StepRole *roles;           /* by a step's number; 0 is the parent of the first steps */
    IdVector by_start, by_end; /* steps, grouped by their parent */
    IdVector slot_jobs;        /* by their end */
    uint32_t n_slots;          /* the recorded -j, or else the most that were in use at once */

    /* Private. */
    VECTOR(SlotLevel) levels;
} Jobs;

/* Steps that lie outside of the timeline's range are nobody's children. */
void jobs_find(const Timeline *timeline, Jobs *ret);
void jobs_done(Jobs *jobs);

/* The children of the step with this number, in order. */
static inline const uint32_t *jobs_children_by_start(const Jobs *jobs, uint32_t parent)
{
    return jobs->by_start.items + jobs->roles[parent].first_child;
}

static inline const uint32_t *jobs_children_by_end(const Jobs *jobs, uint32_t parent)
{
    return jobs->by_end.items + jobs->roles[parent].first_child;
}

/* Returns how many of the N STEPS, which are in order of their end, had ended by TIME. */
size_t jobs_count_ended(const Jobs *jobs, const uint32_t *steps, size_t n, uint64_t time);

/* Returns the job with a slot that ended last by TIME, or zero. */
uint32_t jobs_last_to_free_slot(const Jobs *jobs, uint64_t time);

/* Returns for how long a slot had been free just before TIME. */
uint64_t jobs_slot_free_usec(const Jobs *jobs, uint64_t time);
