/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a profile to the reader of GCC 12 to 15.
 *
 * - That finds an inlined call's counts only if its early inliner repeats the decision. So each
 *   inlined copy also counts for the function itself.
 * - It keeps its own estimate for a function that is absent. So one that never ran is listed,
 *   without counts.
 * - It knows a function only by its name up to the first dot. Functions that share such a name, as
 *   f and f._omp_fn.0 do, would get each other's counts, and so are left out.
 * - A function with a loop that could crash GCC 12 is left out too; see vector-loops.h. */
#pragma once

#include "client/pgo/source-profile.h"
#include "client/util/diagnostics.h"

/* Rebuilds PROFILE, which is finished. The result is finished too. */
void adapt_to_older_gcc(SourceProfile *profile, Diagnostics *diagnostics);
