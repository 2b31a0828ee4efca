/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a portable profile to the sources as they are now. */
#pragma once

#include "client/pgo/portable/line-map.h"
#include "client/pgo/portable/portable.h"
#include "client/pgo/portable/source-tree.h"

/* Below this matched share of its counts, a profile is stale. */
#define MATCHED_MIN_DEFAULT 0.8

typedef struct FittedFile {
    char *path;      /* where it was found; NULL if it has no hashes, or is missing */
    bool is_missing; /* its lines are then used as they were */
    bool is_edited;  /* more than comments and spaces have changed */
    uint64_t count;

    /* Private. */
    SourceCode code;
    LineMap map;
} FittedFile;

/* The counts of a function, with all of its inlined copies. */
typedef struct FunctionLoss {
    const PortableFunction *function;
    uint64_t count, lost;
    bool is_gone;
} FunctionLoss;

typedef struct Fit {
    const Portable *profile;
    VECTOR(FittedFile) files; /* numbered as the profile's */

    /* The sums of the counts of lines. A count is matched if its line has the same code as before.
     * Those of outside files are in none of the sums. */
    uint64_t count, matched, missing;
    VECTOR(FunctionLoss) losses; /* the largest first; without those in missing files */

    /* Private. */
    VECTOR(LineMatch) declarations;
} Fit;

int fit_init(Fit *fit, const Portable *profile, SourceTree *tree, Error *error);
/* Calls fit_init() for the tree in DIRECTORY. NULL stands for the working directory. */
int fit_to_directory(Fit *fit, const Portable *profile, const char *directory, Error *error);
void fit_done(Fit *fit);

/* Returns the matched share of the counts. With IGNORES_MISSING, that is of the files that exist: a
 * build may have yet to generate the others. */
double fit_share(const Fit *fit, bool ignores_missing);
bool fit_has_edits(const Fit *fit);

/* Whether the function with this number is still declared. */
bool fit_has_function(const Fit *fit, uint32_t function);

/* Finds the offset that PLACE now has from the declaration of FUNCTION. Returns false if the line
 * or the function is gone. */
bool fit_find_offset(const Fit *fit, uint32_t function, PortablePlace place, uint32_t *ret);
