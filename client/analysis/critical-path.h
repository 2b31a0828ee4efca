/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The chain of steps that a build waited for, one after another, from its start to its end.
 *
 * It is found backwards. A step that starts a child, or that ends, has been waiting for the child
 * that ended last before that, whether for its result or for its job slot. */
#pragma once

#include "client/analysis/jobs.h"

typedef struct PathStep {
    uint32_t step;
    uint64_t start;   /* of its first part of the path */
    uint64_t usec;    /* of the path that it accounts for */
    uint32_t n_steps; /* in an outline: how many steps it stands for */
} PathStep;

/* In order of their start. The times add up to the timeline's length, less any without a process.
 */
typedef VECTOR(PathStep) CriticalPath;

CriticalPath critical_path_find(const Jobs *jobs);

/* Returns each unbroken part of the path on its own, from the last to the first. */
CriticalPath critical_path_parts(const Jobs *jobs);

/* Returns at most N steps, in which the brief ones count for their nearest ancestor that is not. */
CriticalPath critical_path_outline(const CriticalPath *path, const Timeline *timeline, size_t n);
