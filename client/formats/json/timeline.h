/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A timeline and a build's analysis as JSON, for `report --timeline` and the page. */
#pragma once

#include "client/analysis/findings.h"
#include "common/base/json.h"

json_object *timeline_step_to_json(const Timeline *timeline, const Step *step);

/* Adds the timeline's summary to JSON, with its load in up to N_PARTS parts. */
void timeline_to_json(const Timeline *timeline, size_t n_parts, json_object *json);

/* Adds the bottleneck, the peak memory, the estimates and the findings to JSON. */
void build_to_json(const Build *build, const Findings *findings, json_object *json);
