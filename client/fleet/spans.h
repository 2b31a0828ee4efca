/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sums of a fleet's branch stacks. */
#pragma once

#include "client/analysis/source.h"
#include "client/fleet/fleet.h"

/* Visits the rows of the table `spans` that have an end in the binary with this key. */
int fleet_visit_spans(Fleet *fleet, uint64_t binary, BranchSumVisitor *visit, void *userdata,
                      Error *error);

/* Fails unless all of them are there. */
int fleet_check_spans(Fleet *fleet, Error *error);
