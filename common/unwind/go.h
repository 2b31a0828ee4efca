/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unwinding rules for the functions of a Go program. */
#pragma once

#include "common/elf/cfi.h"
#include "common/elf/go-table.h"
#include "common/unwind/arch.h"

/* Fills in the zeroed RULE for a virtual address. Returns false if that is not in a Go function. */
bool go_make_rule(const Architecture *architecture, const GoTable *table, uint64_t address,
                  CfiRule *rule);
