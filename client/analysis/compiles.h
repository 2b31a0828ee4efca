/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the source file that each process of a build compiles, from command lines and directories.
 */
#pragma once

#include "common/base/intern.h"
#include "common/recording/recording.h"

#define NAME_NO_SOURCE "[no source]"

typedef struct Compile {
    /* The file that the process compiles, or that its nearest ancestor does, as an assembler's
     * driver. It is an id in `sources`, or zero. */
    uint32_t source;
    bool is_compiler_proper; /* it does the work itself, and so counts as one compile */
} Compile;

typedef struct Compiles {
    Compile *of_process; /* by the id of the process's row */
    Interner
        sources; /* paths, which are relative if they are below the first process's directory */
} Compiles;

/* RECORDING needs DETAIL_ARGUMENTS. */
void compiles_find(const Recording *recording, Compiles *ret);
void compiles_done(Compiles *compiles);

/* Whether a configure script, or the like, has made the file to try the compiler on. */
bool source_is_a_probe(const char *path);
