/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GCC before 16 finds an inlined call's counts only if its early inliner repeats the decision, and
 * otherwise loses them. So each inlined copy also counts for the function itself. */
#pragma once

#include "client/pgo/source-profile.h"

/* Rebuilds PROFILE, adding each inlined copy's counts to the out-of-line function. Call this after
 * source_profile_finish(); the result is finished too. */
void adapt_to_older_gcc(SourceProfile *profile);
