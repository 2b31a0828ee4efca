/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Evaluates the DWARF expressions that call frame information uses in practice. Those have no
 * branches. */
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/arch.h"

typedef struct ExpressionContext {
    const Registers *registers;
    const StackCopy *stack;
    uint64_t cfa;
} ExpressionContext;

/* *RET_IS_VALUE is true if *RET is the value itself, and false if it is the value's address. */
bool expression_evaluate(const Dwarf_Op *ops, size_t n, const ExpressionContext *context,
                         uint64_t *ret, bool *ret_is_value);
