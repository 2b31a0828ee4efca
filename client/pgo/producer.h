/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What depends on the compiler that built a unit: above all, how it encodes discriminators, which
 * tell apart the basic blocks of one line. */
#pragma once

#include "client/debuginfo/search.h"

#define READER_LLVM 0 /* in place of the version of the GCC that reads a profile */
#define GCC_OLDEST 12
#define GCC_WITH_ZERO_DIVISION 12 /* see vector-loops.h */
#define GCC_WITH_DISCRIMINATORS 13
#define GCC_WITH_VERSION_3 16

typedef struct Producer {
    uint32_t gcc;           /* the major version; 0 for any other compiler, taken to be LLVM */
    bool is_flow_sensitive; /* LLVM's -enable-fs-discriminator */
} Producer;

typedef struct Discriminator {
    uint32_t base;   /* the block, as the compiler knows it when it reads a profile */
    uint32_t copy;   /* differs between the copies that the compiler has numbered */
    uint32_t factor; /* how many runs of the line one run of this code stands for */
} Discriminator;

/* Returns the GCC version in the producer string of a unit's entry, or 0. */
uint32_t producer_gcc_version(Dwarf_Die *unit);

/* Whether any part of the program was built with flow-sensitive discriminators. */
bool program_is_flow_sensitive(DebugFiles *files);

Discriminator discriminator_decode(Producer producer, uint32_t value);
