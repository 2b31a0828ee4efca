/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GCC before 16 finds an inlined call's counts only if its early inliner repeats the decision, and
 * otherwise loses them. So each inlined copy also counts for the function itself. */
#pragma once

#include "client/pgo/source-profile.h"

/* Replaces a finished profile with another. */
void adapt_to_older_gcc(SourceProfile *profile);
