/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts execution counts by address into counts by source line, using the programs' debug
 * info. */
#pragma once

#include "client/pgo/line-origins.h"
#include "client/pgo/producer.h"
#include "client/pgo/training.h"

/* Fills PROFILE from TRAINING, and finishes it. READER is the version of the GCC that it is for, or
 * READER_LLVM. A profile for GCC also has the functions that never ran. Fails if a program has no
 * samples in code with debug info. */
int lines_count(SourceProfile *profile, Training *training, uint32_t reader, Error *error);

/* The counts for all compilers at once. A location's discriminator says which count it has. */
#define DISCRIMINATOR_HIGHEST 0xffff   /* of the whole line, by LINE_RULE_HIGHEST */
#define DISCRIMINATOR_LOWEST 0xfffe    /* of the whole line, by LINE_RULE_LOWEST */
#define DISCRIMINATOR_REDUNDANT 0x8000 /* is added to that of a block; see Estimate */
#define DISCRIMINATOR_BLOCK_MAX 0x7ffd

/* A zeroed PortableCounts is empty. */
typedef struct PortableCounts {
    SourceProfile profile;
    LineOrigins origins;
    Producer producer;   /* of the first unit that ran */
    bool has_producer;   /* such a unit was found */
    bool is_mixed_build; /* another compiler built other units that ran */
} PortableCounts;

/* Like lines_count(), for a compiler that is not known yet. */
int lines_count_portable(PortableCounts *counts, Training *training, Error *error);
void portable_counts_done(PortableCounts *counts);
