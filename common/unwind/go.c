/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Go's table gives the size of each frame. What it does not say is where a stack ends, and which
 * functions of the runtime move between a goroutine's stack and the thread's own (g0's). Go's own
 * traceback knows those by name, and so does this file. */
#include "common/unwind/go.h"

#define WORD_BYTES 8

static const char *const outermost_names[] = { "runtime.goexit", "runtime.mstart",
                                               "runtime.rt0_go" };
/* The signal trampoline of a program without cgo. Its name depends on the version. */
static const char *const sigreturn_names[] = { "runtime.sigreturn",
                                               "runtime.sigreturn__sigaction" };

static const struct {
    const char *name;
    GoRole role;
    bool writes_sp; /* which tells the function from a wrapper of the same name */
} roles[] = {
    { "runtime.systemstack", GO_SYSTEM_STACK, true },
    { "runtime.asmcgocall", GO_SYSTEM_STACK, true },
    { "runtime.morestack", GO_MORE_STACK, true },
    { "runtime.mcall", GO_SCHEDULER, true },
    { "runtime.cgocallback", GO_CALLBACK, true },
    { "runtime.nanotime1", GO_VDSO_CALL, true },
    { "runtime.walltime", GO_VDSO_CALL, true },
    { "time.now", GO_VDSO_CALL, true },
    { "runtime.vgetrandom1", GO_VDSO_CALL, true },
    { "runtime.sigtramp", GO_SIGNAL, false },
    { "runtime.asyncPreempt", GO_INJECTED, false },
    { "runtime.sigpanic", GO_INJECTED, false },
};

static GoRole role_of(const GoFunction *function)
{
    ARRAY_FOREACH(known, roles)
        if (streq(known->name, function->name) && (function->writes_sp || !known->writes_sp))
            return known->role;
    return GO_ORDINARY;
}

/* A frame has the caller's frame pointer just below the return address. That is at the frame's top
 * on x86-64, and at its bottom where there is a link register. crosscall2 lays out its own frame,
 * with the pair at the top. */
static void describe_frame(const Architecture *architecture, const GoFunction *function,
                           int32_t size, CfiRule *rule)
{
    bool has_link = architecture->link != NO_REGISTER;
    int32_t return_slot = has_link && !streq(function->name, "crosscall2") ? -size : -WORD_BYTES;

    rule->kind = CFI_SIMPLE;
    rule->return_register = has_link ? architecture->link : architecture->pc;
    rule->cfa_register = architecture->sp;
    rule->cfa_offset = has_link ? size : size + WORD_BYTES;
    if (size > 0 || !has_link)
        cfi_rule_add_saved(rule, rule->return_register, return_slot);
    if (size > 0)
        cfi_rule_add_saved(rule, architecture->fp, return_slot - WORD_BYTES);
    if (size > 0 && rule->go_role == GO_VDSO_CALL) {
        rule->cfa_register = architecture->fp;
        rule->cfa_offset = WORD_BYTES - return_slot;
    }
}

bool go_make_rule(const Architecture *architecture, const GoTable *table, uint64_t address,
                  CfiRule *rule)
{
    GoFunction function;

    if (!go_table_find(table, address, &function))
        return false;

    ARRAY_FOREACH(name, outermost_names)
        if (streq(*name, function.name))
            rule->kind = CFI_OUTERMOST;
    ARRAY_FOREACH(name, sigreturn_names)
        if (architecture->step_signal_frame && streq(*name, function.name))
            rule->kind = CFI_SIGRETURN;

    int32_t size = go_table_frame_size(table, &function, address);
    rule->go_role = role_of(&function);
    if (rule->kind == CFI_NONE && size >= 0 && size < INT32_MAX / 2)
        describe_frame(architecture, &function, size, rule);
    return true;
}
