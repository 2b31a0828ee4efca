/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Helpers for the text output of all views: headings, row limits and common columns. */
#pragma once

#include "client/analysis/cost.h"
#include "client/formats/json/profile.h"
#include "client/ui/views/view.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/alloc.h"

/* Prints the profile's title and totals, how much passed the filter, and an empty line. */
void heading_print(const Profile *profile, FILE *out);

/* If the profile has no samples, prints why and returns true. */
bool explain_no_samples(const Profile *profile, FILE *out);

/* Returns how many rows to print, or SIZE_MAX if there is no limit. */
size_t count_rows_wanted(const ViewSpec *spec);
void print_rows_left_out(size_t n, FILE *out);

/* Returns the least weight that a row needs to be shown: the spec's `min_percent` of ALL, or
 * DEFAULT_PERCENT if the spec has none. */
uint64_t min_weight(const ViewSpec *spec, double default_percent, Cost all);

/* Adds a cell with the weight as a percentage of ALL. */
void table_add_share(Table *table, uint64_t weight, Cost all);

/* These add the columns Running, Blocked and Preempted, and their cells, if the profile's kind of
 * event has those states. */
void table_add_state_columns(Table *table, const Profile *profile);
void table_add_states(Table *table, const Profile *profile, Cost cost, Cost all);

/* For a clock, or an event with a `weight_title`: these add a column for the weight and any for its
 * error, and their cells. */
void table_add_weight_columns(Table *table, const Profile *profile);
void table_add_weight(Table *table, const Profile *profile, Cost cost, Cost all);
