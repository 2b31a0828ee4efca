/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/unwind/expression.h"

#include <dwarf.h>

#define DEPTH_MAX 16

/* For an operation that pushes a value and pops none. */
static bool operand(const Dwarf_Op *op, const ExpressionContext *context, uint64_t *ret)
{
    uint64_t number, offset = 0;

    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        *ret = op->atom - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        *ret = op->number;
        return true;
    case DW_OP_call_frame_cfa:
        *ret = context->cfa;
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        number = op->atom - DW_OP_breg0;
        offset = op->number;
        break;
    case DW_OP_bregx:
        number = op->number;
        offset = op->number2;
        break;
    case DW_OP_regx:
        number = op->number;
        break;
    default:
        return false;
    }

    if (!register_get(context->registers, number, ret))
        return false;
    *ret += offset;
    return true;
}

static bool combine(uint8_t atom, uint64_t *a, uint64_t b)
{
    switch (atom) {
    case DW_OP_plus:
        *a += b;
        return true;
    case DW_OP_minus:
        *a -= b;
        return true;
    case DW_OP_mul:
        *a *= b;
        return true;
    case DW_OP_and:
        *a &= b;
        return true;
    case DW_OP_or:
        *a |= b;
        return true;
    case DW_OP_shl:
        *a = b < 64 ? *a << b : 0;
        return true;
    case DW_OP_shr:
        *a = b < 64 ? *a >> b : 0;
        return true;
    case DW_OP_ge:
        *a = (int64_t)*a >= (int64_t)b;
        return true;
    default:
        return false;
    }
}

bool expression_evaluate(const Dwarf_Op *ops, size_t n, const ExpressionContext *context,
                         uint64_t *ret, bool *ret_is_value)
{
    uint64_t values[DEPTH_MAX];
    size_t depth = 0;
    bool is_value = false;

    for (const Dwarf_Op *op = ops; op < ops + n; op++) {
        is_value = op->atom == DW_OP_stack_value || op->atom == DW_OP_regx;

        if (depth < DEPTH_MAX && operand(op, context, &values[depth])) {
            depth++;
            continue;
        }
        if (depth == 0)
            return false;

        uint64_t *top = &values[depth - 1];
        if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_deref) {
            if (!stack_read(context->stack, *top, top))
                return false;
        } else if (op->atom == DW_OP_drop || (depth > 1 && combine(op->atom, top - 1, *top))) {
            depth--;
        } else if (op->atom != DW_OP_stack_value) {
            return false;
        }
    }
    if (depth == 0)
        return false;

    *ret = values[depth - 1];
    *ret_is_value = is_value;
    return true;
}
