/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a profile to the reader of GCC 16 and later.
 *
 * - That takes a count of 0 for no count, and then guesses. So code that did not run gets 1.
 * - It takes a function that is absent for cold, but may give it the counts of a static function of
 *   the same name. So a function that did not run is listed only if it has such a namesake. */
#pragma once

#include "client/pgo/source-profile.h"

/* Rebuilds PROFILE, which is finished. The result is finished too. */
void adapt_to_newer_gcc(SourceProfile *profile);
