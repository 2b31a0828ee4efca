/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resolves a user's pattern to one function, for `annotate` and `report --callers`. */
#pragma once

#include "client/analysis/profile.h"

/* WEIGHTS is indexed by function number, and is zero for functions without samples. An exact match
 * of the name wins, and then the greatest weight. Other matches are mentioned in the profile's
 * diagnostics. */
int choose_function(const Profile *profile, const char *pattern, const uint64_t *weights,
                    uint32_t *ret, Error *error);
