/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/unwind/rules.h"

#include "common/unwind/epilogue.h"
#include "common/unwind/go.h"

/* How far past its entry point a program without CFI still counts as starting up. */
#define ENTRY_BYTES 96

/* Whether a function with this rule has made no frame, as it must before it calls another. */
static bool is_frameless(const Architecture *architecture, const CfiRule *rule)
{
    return rule->kind == CFI_SIMPLE && rule->cfa_register == architecture->sp &&
           rule->cfa_offset <= (architecture->link == NO_REGISTER ? 8 : 0) && rule->n_saved <= 1;
}

/* RULE is what the tables have for the byte before the return address PC. */
static void judge_return_address(const Architecture *architecture, const Binary *binary,
                                 uint64_t pc, CfiRule *rule)
{
    Cursor before = code_copy_at(&binary->code, pc - CALL_BYTES_MAX);
    const AddressRange *function = function_bounds_find(&binary->functions, pc);
    bool starts_function = function && function->start == pc;

    if (rule->signal_frame)
        return;
    if (before.left >= CALL_BYTES_MAX)
        rule->lacks_call = !architecture->ends_with_call(before.at);
    else
        rule->lacks_call =
            rule->kind == CFI_NONE || (starts_function && is_frameless(architecture, rule));

    bool is_bare_code = rule->kind == CFI_NONE && before.left > CALL_BYTES_MAX;

    /* No call precedes a signal trampoline either. So an entry point is believed only on an
     * architecture whose trampolines are recognized. */
    rule->is_entry_point =
        architecture->sigreturn_size && rule->lacks_call && (starts_function || is_bare_code);
}

static bool is_in_sigreturn(const Architecture *architecture, const Binary *binary, uint64_t pc)
{
    if (!architecture->sigreturn_size)
        return false;

    for (size_t offset = 0; offset < SIGRETURN_BYTES_MAX; offset++) {
        Cursor code = code_copy_at(&binary->code, pc - offset);
        Cursor before = code_copy_at(&binary->code, pc - offset - 1);

        if (architecture->sigreturn_size(code, cursor_u8(&before)) > offset)
            return true;
    }
    return false;
}

static void make_rule(const Architecture *architecture, Binary *binary, uint64_t address,
                      bool is_return, CfiRule *rule)
{
    uint64_t pc = address + is_return;

    if (go_make_rule(architecture, &binary->go, address, rule))
        return;
    if (is_in_sigreturn(architecture, binary, pc)) {
        rule->kind = CFI_SIGRETURN;
        return;
    }

    cfi_table_lookup(&binary->cfi, address, architecture->preserved, rule);
    if (is_return)
        judge_return_address(architecture, binary, pc, rule);
    if (rule->kind != CFI_NONE || rule->lacks_call)
        return;

    if (!epilogue_derive_rule(architecture, binary, pc, is_return, rule) &&
        address - binary->header.e_entry < ENTRY_BYTES)
        rule->kind = CFI_OUTERMOST;
}

const CfiRule *rules_find(const Architecture *architecture, Binary *binary, uint64_t address,
                          bool is_return)
{
    const CfiRule *known = rules_recall(binary, address, is_return);
    CfiRule rule;

    if (known)
        return known;

    /* Rules are shared by their bytes, the padding included. */
    memset(&rule, 0, sizeof rule);
    make_rule(architecture, binary, address, is_return, &rule);
    return cfi_table_remember(&binary->cfi, rule_key(address, is_return), &rule);
}
