/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The source lines that a page shows: those near a sampled line, and no others. */
#pragma once

#include "client/analysis/sample-table.h"
#include "client/debuginfo/source-files.h"

/* Returns an object with a member for each file number of the table's frames. Each has the file's
 * `path`, its `lines` by their numbers, and whether it `isNewer` than the recording. */
json_object *sources_to_json(const SourcePaths *paths, const Profile *profile,
                             const SampleTable *table);
