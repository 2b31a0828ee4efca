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
    Frame place; /* the innermost */
    bool is_conditional;
    BranchCounts branch;
} ListedInstruction;

typedef struct Listing {
    VECTOR(ListedLine) lines; /* by file, and then by line */
    VECTOR(ListedInstruction) instructions;
} Listing;

/* Fails if it can find neither, and otherwise says what is missing. */
int listing_make(const SourcePaths *paths, Profile *profile, const Hits *hits, Listing *ret,
                 Error *error);
void listing_done(Listing *listing);
