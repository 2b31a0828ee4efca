/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A function's source lines and instructions, each with its part of the function's samples. */
#pragma once

#include "client/analysis/hits.h"
#include "client/debuginfo/source-files.h"

typedef struct CodeCost {
    uint64_t self, calls, samples;
} CodeCost;

/* Inlined code counts towards the line that calls it. */
typedef struct ListedLine {
    uint32_t file, line;
    CodeCost cost;
    char *text; /* NULL if the file was not found */
} ListedLine;

typedef struct ListedInstruction {
    uint64_t address;
    char *text;
    CodeCost cost;
    Frame place; /* its innermost inlined function and source line */
    bool is_conditional;
    BranchCounts branch;
} ListedInstruction;

typedef struct Listing {
    VECTOR(ListedLine) lines; /* by file, and then by line */
    VECTOR(ListedInstruction) instructions;
} Listing;

/* Fails if neither source lines nor instructions can be found. If only some are missing, it adds a
 * warning to the profile's diagnostics. */
int listing_make(const SourcePaths *paths, Profile *profile, const Hits *hits, Listing *ret,
                 Error *error);
void listing_done(Listing *listing);
