/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The DWARF expressions that call frame information uses in practice. None branches. */
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/arch.h"

typedef struct ExpressionContext {
    const Registers *registers;
    const StackCopy *stack;
    uint64_t cfa;
} ExpressionContext;

/* *RET_IS_VALUE tells a value from the address of one. */
bool expression_evaluate(const Dwarf_Op *ops, size_t n, const ExpressionContext *context,
                         uint64_t *ret, bool *ret_is_value);
