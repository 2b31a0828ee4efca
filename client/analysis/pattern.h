/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Matches names against the patterns that users give in options. */
#pragma once

#include "common/base/macro.h"

#define JIT_TIER_MARKS "*+^~"

/* Whether PATTERN matches all of NAME, literally or as a shell wildcard. */
bool pattern_matches(const char *pattern, const char *name);

/* Like pattern_matches(), but PATTERN may omit namespaces, template arguments, parameters and a
 * clone suffix: "refine" matches "mesh::refine<int>(double)" and "refine.isra.0". It may also be
 * the short name that reports show. */
bool pattern_matches_function(const char *pattern, const char *name);

/* The same for a NAME such as "Class.method (/path/file.py)", which PATTERN may also give without
 * the file, with the file's last parts, or without the first parts of the name. */
bool pattern_matches_script_function(const char *pattern, const char *name);
