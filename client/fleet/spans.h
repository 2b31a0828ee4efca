/* The sums of a fleet's branch stacks. */
#pragma once

#include "client/analysis/branch-flow.h"

/* Adds the spans that have an end in OBJECT, which has this NUMBER in the flow's profile. An end in
 * another binary gets the place 0. */
int fleet_add_flow(Fleet *fleet, const ProfileObject *object, uint32_t number, Flow *flow,
                   Error *error);

/* Fails unless all of them are there. */
int fleet_check_spans(Fleet *fleet, Error *error);
