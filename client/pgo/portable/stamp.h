/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stamp that a profile's flags leave in each object file, so that a binary shows which profile
 * it was built with, and how that was fitted. It is not loaded, and changes no code. With GCC it is
 * a local symbol, and with clang a string in .GCC.command.line. */
#pragma once

#include "client/debuginfo/search.h"
#include "client/pgo/portable/fit.h"

/* The lines are sorted by count, and cut into parts that have equal sums. */
#define STAMP_PARTS 16

typedef struct Stamp {
    char name[64];
    const Fit *fit;

    /* Private. */
    size_t id_length;           /* of the start of `name`, which does not depend on the fit */
    double shares[STAMP_PARTS]; /* the rest has a hash of each part's offsets */
} Stamp;

typedef enum ProfileUse {
    USE_RIGHT,
    USE_NONE,
    USE_UNKNOWN, /* the binary is stripped */
    USE_OTHER_PROFILE,
    USE_OTHER_FIT,
    USE_PARTIAL,
    USE_UNOPTIMIZED,
} ProfileUse;

/* FIT must outlive the stamp. */
void stamp_init(Stamp *stamp, const Fit *fit);

/* TOLERANCE is the share of the counts that may have been lost on the way to the compiler. */
ProfileUse stamp_judge(const Stamp *stamp, DebugFiles *files, double tolerance);

/* Returns a predicate for a sentence about the binary, such as "was built with the profile". */
const char *profile_use_describe(ProfileUse use);
