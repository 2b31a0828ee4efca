#pragma once

#include "client/analysis/timeline.h"

/* Adds the members of `report --timeline --json`, but for the processes. */
void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json);
json_object *timeline_step_to_json(const Timeline *timeline, const Step *step);
