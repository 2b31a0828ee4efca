/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The DWARF expressions that unwind tables use. */
#include <dwarf.h>

#include "common/unwind/expression.h"
#include "tests/unit/unit.h"

#define STACK UINT64_C(0x7ffc00000000)

#define OP(operation, operand)                                                                     \
    {                                                                                              \
        .atom = DW_OP_##operation, .number = (uint64_t)(operand)                                   \
    }

static void expressions_compute_what_dwarf_defines_or_fail(void **state)
{
    const uint64_t words[] = { 11, 22 }, fails = UINT64_C(0xfa11);
    const Registers registers = { .values = { [3] = STACK }, .known = 1 << 3 };
    const StackCopy copy = { STACK, (const uint8_t *)words, .size = sizeof words };
    const struct {
        Dwarf_Op ops[4];
        uint64_t value;
    } cases[] = {
        { { OP(lit7, 0), OP(lit5, 0), OP(minus, 0) }, 2 },
        { { OP(lit7, 0), OP(const1s, -5), OP(mul, 0) }, (uint64_t)-35 },
        { { OP(lit12, 0), OP(lit10, 0), OP(or, 0) }, 14 },
        { { OP(lit12, 0), OP(lit2, 0), OP(shr, 0) }, 3 },
        { { OP(lit1, 0), OP(const1u, 64), OP(shl, 0) }, 0 },
        { { OP(consts, -1), OP(lit0, 0), OP(ge, 0) }, 0 },
        { { OP(lit1, 0), OP(lit2, 0), OP(drop, 0) }, 1 },
        { { OP(call_frame_cfa, 0), OP(plus_uconst, 8) }, 108 },
        { { OP(breg3, 8), OP(deref, 0) }, 22 },
        { { OP(breg3, 9), OP(deref, 0) }, fails },
        { { OP(breg3, -1), OP(deref, 0) }, fails },
        { { OP(breg4, 0) }, fails },
        { { OP(bregx, 1000) }, fails },
        { { OP(lit1, 0), OP(plus, 0) }, fails },
        { { OP(lit1, 0), OP(drop, 0) }, fails },
        { { OP(lit1, 0), OP(skip, -3) }, fails },
    };

    ARRAY_FOREACH(item, cases) {
        uint64_t value = fails;
        bool is_value;
        size_t n = 0;

        while (item->ops[n].atom)
            n++;
        assert_int_equal(expression_evaluate(item->ops, n,
                                             &(ExpressionContext){ &registers, &copy, 100 }, &value,
                                             &is_value),
                         item->value != fails);
        assert_int_equal(value, item->value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_compute_what_dwarf_defines_or_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
