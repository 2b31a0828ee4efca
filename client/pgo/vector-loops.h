/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the loops whose counts could crash GCC 12.
 *
 * That divides by zero, in vect_do_peeling(), when it vectorizes a loop with a condition inside and
 * a block of the loop has a count of zero from the profile. No choice of counts rules that out,
 * since GCC computes those of some blocks as differences. So the loop's function must get none.
 *
 * The search reads the machine code. It takes each innermost loop that has a condition inside,
 * unless a call, an exit, a division or a store is sure to rule vectors out. */
#pragma once

#include "client/debuginfo/search.h"

/* Searches the function that is this SCOPE of UNIT. For each loop, appends to OWNERS the scope in
 * whose source it is. Returns false if the code is not there, or cannot be disassembled. */
bool vector_loops_find(DebugFiles *files, Unit *unit, uint32_t scope, IdVector *owners);
