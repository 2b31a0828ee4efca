/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Rules that are worked out from instructions, against the CFI that a compiler gave the same code:
 * that of the C library, for each processor whose library is installed. */
#include "common/base/io.h"
#include "common/unwind/epilogue.h"
#include "tests/unit/unit.h"

/* One function in this many is checked, at each of its instructions. */
#define FUNCTION_STRIDE 13

typedef struct Agreement {
    size_t n_rules, n_derived, n_equal;
} Agreement;

static bool find_saved(const CfiRule *rule, unsigned number, int32_t *ret)
{
    for (size_t i = 0; i < rule->n_saved; i++)
        if (rule->saved_registers[i] == number)
            *ret = rule->saved_offsets[i];
    return *ret != 0;
}

/* A return address may be both in its register and saved. */
static bool rules_agree(const CfiRule *derived, const CfiRule *table)
{
    int32_t derived_slot = 0, table_slot = 0;

    return derived->cfa_offset == table->cfa_offset &&
           (!find_saved(derived, derived->return_register, &derived_slot) ||
            (find_saved(table, table->return_register, &table_slot) && derived_slot == table_slot));
}

/* Checks the rules that are derived from CODE against the table of BINARY. Padding between blocks
 * is never run, and has the rule of the block before it. */
static void check_function(const Architecture *architecture, Binary *binary, Binary *code,
                           AddressRange function, Agreement *agreement)
{
    bool is_return = false, is_reachable = true;

    for (uint64_t pc = function.start; pc < function.start + function.size;) {
        FrameInstruction instruction = {};
        CfiRule table = {}, derived = {};

        if (!architecture->decode(code_copy_at(&binary->code, pc), &instruction))
            return;

        cfi_table_lookup(&binary->cfi, pc - is_return, architecture->preserved, &table);
        free(table.frame);
        is_reachable |= instruction.n_effects > 0 || instruction.clobbered;
        if (table.kind == CFI_SIMPLE && is_reachable) {
            bool is_derived = epilogue_derive_rule(architecture, code, pc, is_return, &derived);

            /* A frame can be found by the frame pointer or by the stack pointer. */
            if (!is_derived || derived.cfa_register == table.cfa_register) {
                agreement->n_rules++;
                agreement->n_derived += is_derived;
                agreement->n_equal += is_derived && rules_agree(&derived, &table);
            }
        }
        is_return = instruction.flow == CONTROL_CALL;
        is_reachable &= instruction.flow != CONTROL_JUMP && instruction.flow != CONTROL_RETURN;
        pc += instruction.size;
    }
}

static void check_functions(const Architecture *architecture, Binary *binary, Binary *code,
                            size_t least_per_mille)
{
    Agreement agreement = {};

    for (size_t i = 0; i < binary->functions.n; i += FUNCTION_STRIDE)
        check_function(architecture, binary, code, binary->functions.items[i], &agreement);

    print_message("%zu rules, %zu derived, %zu equal\n", agreement.n_rules, agreement.n_derived,
                  agreement.n_equal);
    assert_true(agreement.n_rules > 10000);
    assert_true(agreement.n_derived > agreement.n_rules * 85 / 100);
    assert_true(agreement.n_equal > agreement.n_derived * least_per_mille / 1000);
}

/* Tries the places of Debian's own library, of its cross compiler's, and of other systems'. */
static int open_library(const Architecture *architecture, const char *name)
{
    _cleanup_free_ char *own = must_asprintf("/usr/lib/%s-linux-gnu/libc.so.6", name);
    _cleanup_free_ char *cross = must_asprintf("/usr/%s-linux-gnu/lib/libc.so.6", name);
    const char *paths[] = {
        own, cross, architecture->machine == ARCHITECTURE_NATIVE->machine ? "/lib64/libc.so.6" : ""
    };

    ARRAY_FOREACH(path, paths)
        if (access(*path, R_OK) == 0)
            return open(*path, O_RDONLY | O_CLOEXEC);
    return -1;
}

static void check_library(const Architecture *architecture, const char *name)
{
    int fd = open_library(architecture, name);
    if (fd < 0)
        skip();

    _cleanup_(binary_freep) Binary *binary = NULL;

    assert_int_equal(binary_read(fd, &binary), 0);
    binary->code.n = 0;
    code_copy_load(&binary->code, binary->elf, &(FunctionBounds){}, (AddressRange){});
    close(fd);

    /* Without symbols, nothing but the code itself shows where a function ends. */
    Binary stripped = { .code = binary->code };
    check_functions(architecture, binary, binary, 990);
    check_functions(architecture, binary, &stripped, 970);
}

#ifdef HAVE_ZYDIS
static void derived_rules_are_those_of_the_tables_on_x86_64(void **state)
{
    Architecture architecture = architecture_x86_64;

    architecture.decode = decode_x86_64;
    check_library(&architecture, "x86_64");
}
#endif

static void derived_rules_are_those_of_the_tables_on_aarch64(void **state)
{
    check_library(&architecture_aarch64, "aarch64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#ifdef HAVE_ZYDIS
        cmocka_unit_test(derived_rules_are_those_of_the_tables_on_x86_64),
#endif
        cmocka_unit_test(derived_rules_are_those_of_the_tables_on_aarch64),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
