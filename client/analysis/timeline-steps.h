/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sorts a timeline's steps (its processes), and cuts its time into equal parts, for display. */
#pragma once

#include "client/analysis/timeline.h"
#include "common/base/clock.h"

typedef VECTOR(const Step *) Steps;

/* These list only the steps that pass the filter. The caller frees the vector. */
Steps timeline_steps_by_start(const Timeline *timeline);
Steps timeline_longest_steps(const Timeline *timeline);

/* Returns the time by which the longest steps are ranked, in microseconds. */
uint64_t step_length(const Step *step);

/* Returns how many parts to cut the timeline into: WANTED, or fewer if they would be too short. */
size_t timeline_count_parts(const Timeline *timeline, size_t wanted);
/* The start of the part at INDEX, of N. With INDEX equal to N, the end of the last. */
uint64_t timeline_part_start(const Timeline *timeline, size_t index, size_t n);

/* Converts a time of the timeline to seconds since the recording started. */
static inline double timeline_seconds(const Timeline *timeline, uint64_t usec)
{
    return usec_to_seconds(timeline->offset_usec + usec);
}
