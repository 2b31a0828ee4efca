/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a fleet's table `spans`, which holds summed branch stacks. A span is a taken branch, or a
 * range of instructions between two, with a count. */
#pragma once

#include "client/analysis/source.h"
#include "client/fleet/fleet.h"

/* Visits the spans that have an end in BINARY, which is a key from schema_binary_key(). */
int fleet_visit_spans(Fleet *fleet, uint64_t binary, BranchSumVisitor *visit, void *userdata,
                      Error *error);

/* Fails unless the fleet has as many spans as the chosen recordings were pushed with. */
int fleet_check_spans(Fleet *fleet, Error *error);
