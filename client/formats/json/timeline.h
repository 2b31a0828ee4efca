/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/analysis/timeline.h"

/* Adds the members of `report --timeline --json`, except for "processes". */
void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json);

/* One element of "processes". */
json_object *timeline_step_to_json(const Timeline *timeline, const Step *step);
