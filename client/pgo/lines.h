/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves counts from addresses to source lines, by the programs' debug info. */
#pragma once

#include "client/pgo/source-profile.h"
#include "client/pgo/training.h"

typedef enum Discriminators {
    DISCRIMINATORS_DROPPED,
    DISCRIMINATORS_PLAIN,
    DISCRIMINATORS_GCC_16, /* these two also encode how often code was duplicated */
    DISCRIMINATORS_LLVM,
} Discriminators;

/* Finishes PROFILE. Fails unless debug info describes some of each program's samples. */
int lines_count(SourceProfile *profile, Training *training, Discriminators discriminators,
                Error *error);
