/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts execution counts by address into counts by source line, using the programs' debug
 * info. */
#pragma once

#include "client/pgo/source-profile.h"
#include "client/pgo/training.h"

#define READER_LLVM 0

/* Fills PROFILE from TRAINING, and finishes it. READER is the version of the GCC that it is for, or
 * READER_LLVM. A profile for GCC also has the functions that never ran. Fails if a program has no
 * samples in code with debug info. */
int lines_count(SourceProfile *profile, Training *training, uint32_t reader, Error *error);
