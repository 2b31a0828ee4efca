/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Undoes two things that happen to functions after the compiler has read a profile.
 *
 * - GCC splits the body off a function, as f.part.0, and inlines the rest. Each inlined copy of f
 *   gets its share of the body's counts.
 * - A compiler or linker folds identical functions into one. Nothing tells which of them ran, so
 *   each gets the counts. */
#pragma once

#include "client/pgo/source-profile.h"
#include "common/elf/symbols.h"

/* Adds PROGRAM, which is finished, to PROFILE. In PROGRAM a part has the name of its symbol.
 * FUNCTION_BY_ENTRY maps an address to the function of PROGRAM that ran there. */
void clones_merge(SourceProfile *profile, const SourceProfile *program, const SymbolTable *symbols,
                  const Map *function_by_entry);
