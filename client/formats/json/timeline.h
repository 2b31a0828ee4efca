/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/analysis/timeline.h"

/* Adds to JSON the members of `report --timeline --json`, except for "processes". N_PARTS is the
 * most intervals that "parallelism" may have. */
void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json);

/* Returns one element of the array "processes". */
json_object *timeline_step_to_json(const Timeline *timeline, const Step *step);
