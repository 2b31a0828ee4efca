/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How what a user types picks names. */
#pragma once

#include "common/base/macro.h"

#define JIT_TIER_MARKS "*+^~"

/* The whole name, as it is or as a shell's wildcard. */
bool pattern_matches(const char *pattern, const char *name);

/* A function may also go without its namespaces, template arguments and parameters, and without
 * the suffix of a compiler's copy: "refine" is "mesh::refine<int>(double)" and "refine.isra.0". */
bool pattern_matches_function(const char *pattern, const char *name);
