/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Orders a timeline's steps, and cuts its time into equal parts, for display. */
#pragma once

#include "client/analysis/timeline.h"
#include "common/base/clock.h"

typedef VECTOR(const Step *) Steps;

/* Each lists only steps that pass the filter. The caller frees the vector. */
Steps timeline_steps_by_start(const Timeline *timeline);
Steps timeline_longest_steps(const Timeline *timeline);

/* In microseconds: the time by which steps are ranked. */
uint64_t step_length(const Step *step);

/* Returns WANTED, or fewer if the parts would be too brief. */
size_t timeline_count_parts(const Timeline *timeline, size_t wanted);
/* The start of the part at INDEX, of N. With INDEX equal to N, the end of the last. */
uint64_t timeline_part_start(const Timeline *timeline, size_t index, size_t n);

/* A time of the timeline, as seconds since the recording started. */
static inline double timeline_seconds(const Timeline *timeline, uint64_t usec)
{
    return usec_to_seconds(timeline->offset_usec + usec);
}
