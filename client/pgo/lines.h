/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts execution counts by address into counts by source line, using the programs' debug
 * info. */
#pragma once

#include "client/pgo/source-profile.h"
#include "client/pgo/training.h"

/* How to decode DWARF discriminators, which tell apart the basic blocks of one line. */
typedef enum Discriminators {
    DISCRIMINATORS_DROPPED,
    DISCRIMINATORS_PLAIN,
    DISCRIMINATORS_GCC_16, /* this and LLVM's also encode how often code was duplicated */
    DISCRIMINATORS_LLVM,
} Discriminators;

/* Fills PROFILE from TRAINING, and calls source_profile_finish(). Fails if a program has no samples
 * in code with debug info. */
int lines_count(SourceProfile *profile, Training *training, Discriminators discriminators,
                Error *error);
