/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Recognizes an interpreter's loop that dispatches with `goto *`.
 *
 * GCC joins such jumps into one, and copies that back into each handler at the end, if it is still
 * small. Given counts, its tail duplication and register allocation put spills beside the one jump,
 * and every handler then runs those. */
#pragma once

#include <elfutils/libdw.h>

#include "client/analysis/branch-counts.h"

/* Whether BRANCHES show that FUNCTION has several indirect jumps with the same targets. A switch
 * has only one. */
bool has_computed_gotos(Dwarf_Die *function, const Spans *branches);
