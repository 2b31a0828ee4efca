/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Picks the one function that a command is about. */
#pragma once

#include "client/analysis/profile.h"

/* WEIGHTS is by function, from 1, and zero for those without samples. One of exactly this name
 * wins, and then the heaviest. Tells the user of the others. */
int choose_function(const Profile *profile, const char *pattern, const uint64_t *weights,
                    uint32_t *ret, Error *error);
