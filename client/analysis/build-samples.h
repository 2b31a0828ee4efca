/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a profile both as a build and as a table of samples, on one axis of time. */
#pragma once

#include "client/analysis/build.h"
#include "client/analysis/sample-table.h"

/* TABLE is set up as for sample_table_read(), but for its origin and the widest of its bins. Its
 * times are then those of the timeline plus the timeline's `offset_usec`. BUILD is as for
 * build_read(), but has no name or command of a step that the filter hides: the result is for
 * files that get published. */
int build_read_with_samples(Profile *profile, Build *build, SampleTable *table, Error *error);
