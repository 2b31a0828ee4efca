/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the rule that leads from a frame to its caller: in Go's function table, in the call frame
 * information, or else from the instructions. */
#pragma once

#include "common/elf/binary.h"
#include "common/unwind/arch.h"

/* ADDRESS is a virtual address in BINARY. With IS_RETURN it is the last byte before a return
 * address, and otherwise the next instruction to run. The rule is valid until the next call. */
const CfiRule *rules_find(const Architecture *architecture, Binary *binary, uint64_t address,
                          bool is_return);

static inline uint64_t rule_key(uint64_t address, bool is_return)
{
    return address << 1 | is_return;
}

/* Returns what rules_find() has already found, or else NULL. Several threads can call this at
 * once. */
static inline const CfiRule *rules_recall(const Binary *binary, uint64_t address, bool is_return)
{
    return cfi_table_recall(&binary->cfi, rule_key(address, is_return));
}
