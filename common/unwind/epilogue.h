/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out a frame that no unwind table describes, from the instructions that lead to its
 * function's return. */
#pragma once

#include "common/elf/binary.h"
#include "common/unwind/arch.h"

/* Fills in RULE for a thread that goes on at the virtual address PC, and returns whether it could.
 * IS_RETURN says that it gets there by returning from a call. */
bool epilogue_derive_rule(const Architecture *architecture, Binary *binary, uint64_t pc,
                          bool is_return, CfiRule *rule);
