/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stamp that a profile's flags leave in each object file, so that a binary shows which profile
 * it was built with. It is not loaded, and changes no code. With GCC it is a local symbol, and with
 * clang a string in .GCC.command.line. */
#pragma once

#include "client/debuginfo/search.h"
#include "client/util/format.h"

typedef enum Stamp {
    STAMP_SAME,
    STAMP_OTHER, /* some of the binary was built with another profile */
    STAMP_NONE,
    STAMP_STRIPPED,
} Stamp;

ShortText stamp_name(uint64_t profile_id);

Stamp stamp_find(DebugFiles *files, uint64_t profile_id);

/* Returns a predicate for a sentence about the binary, such as "was built with the profile". */
const char *stamp_describe(Stamp stamp);
