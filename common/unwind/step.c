/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/unwind/step.h"

#include "common/unwind/expression.h"
#include "common/unwind/rules.h"

/* For a call that it injects, Go's signal handler on aarch64 pushes the link register. */
#define GO_INJECTED_BYTES 16
#define FRAME_BYTES_MAX (64 * MIB)

bool step_locate(const AddressSpace *space, uint64_t address, UserFrame *ret)
{
    const Mapping *mapping = space_find(space, address);

    *ret = (UserFrame){};
    if (mapping)
        *ret = (UserFrame){ mapping->file, address - mapping->start + mapping->offset,
                            .address = address };
    return mapping;
}

const CfiRule *step_find_rule(const Unwinder *unwinder, const UserFrame *frame, bool is_return)
{
    static const CfiRule none = { .kind = CFI_NONE }, outermost = { .kind = CFI_OUTERMOST };
    Binary *binary = frame->file ? frame->file->binary : NULL;
    uint64_t address;

    if (!binary || binary->header.e_machine != unwinder->architecture->machine ||
        !binary_address_of(binary, frame->offset, &address))
        return &none;
    if (!unwinder->has_missed)
        return rules_find(unwinder->architecture, binary, address, is_return);

    /* libdw also writes as it evaluates a complex rule. */
    const CfiRule *rule = rules_recall(binary, address, is_return);
    if (rule && rule->kind != CFI_COMPLEX)
        return rule;
    *unwinder->has_missed = true;
    return &outermost;
}

static bool step_simple(const Unwinder *unwinder, const CfiRule *rule, Registers *registers)
{
    uint64_t sp = registers->values[unwinder->architecture->sp], cfa;

    if (!register_get(registers, rule->cfa_register, &cfa))
        return false;
    cfa += rule->cfa_offset;

    for (unsigned i = 0; i < rule->n_saved; i++) {
        uint64_t slot = cfa + rule->saved_offsets[i], value;

        /* A slot below the stack pointer has been popped: the register has its value. */
        if (stack_read(unwinder->copy, slot, &value))
            register_set(registers, rule->saved_registers[i], value);
        else if (slot >= sp)
            registers->known &= ~(UINT64_C(1) << rule->saved_registers[i]);
    }
    register_set(registers, unwinder->architecture->sp, cfa);
    return true;
}

static bool step_complex(const Unwinder *unwinder, const CfiRule *rule, Registers *registers)
{
    const Registers callee = *registers;
    ExpressionContext context = { &callee, unwinder->copy, 0 };
    Dwarf_Op storage[3], *ops;
    bool is_value;
    size_t n;

    if (dwarf_frame_cfa(rule->frame, &ops, &n) != 0 ||
        !expression_evaluate(ops, n, &context, &context.cfa, &is_value))
        return false;
    register_set(registers, unwinder->architecture->sp, context.cfa);

    for (int number = 0; number < N_REGISTERS; number++) {
        uint64_t value;

        if (dwarf_frame_register(rule->frame, number, storage, &ops, &n) != 0 || n == 0)
            continue;
        if (expression_evaluate(ops, n, &context, &value, &is_value) &&
            (is_value || stack_read(unwinder->copy, value, &value)))
            register_set(registers, number, value);
        else if (number != unwinder->architecture->sp)
            registers->known &= ~(UINT64_C(1) << number);
    }
    return true;
}

void step_return_to(const Unwinder *unwinder, Position *position, uint64_t pc)
{
    const Architecture *architecture = unwinder->architecture;

    position->registers.pc = pc & unwinder->address_mask;
    position->interrupted = position->is_by_frame_pointer = false;

    /* The other registers stay known. A rule that uses one across a call, as in OpenSSL's assembly,
     * relies on the callee to keep it. */
    if (architecture->link != NO_REGISTER)
        position->registers.known &= ~(UINT64_C(1) << architecture->link);
}

static StepResult step_signal_frame(const Unwinder *unwinder, Position *position)
{
    position->interrupted = true;
    return unwinder->architecture->step_signal_frame(unwinder->copy, &position->registers)
               ? STEP_TAKEN
               : STEP_PAST_COPY;
}

/* Whether the frame below CFA goes past the end of the copy, and is not on some other stack. */
static bool is_past_copy(const StackCopy *copy, uint64_t cfa)
{
    return !copy->is_whole && cfa - (copy->address + copy->size) - 1 < FRAME_BYTES_MAX;
}

static StepResult step_plainly(const Unwinder *unwinder, const CfiRule *rule, Position *position)
{
    Registers *registers = &position->registers;
    uint64_t sp = position_sp(unwinder, position), pc;

    register_set(registers, unwinder->architecture->pc, registers->pc);
    if (!(rule->kind == CFI_SIMPLE ? step_simple : step_complex)(unwinder, rule, registers))
        return STEP_FAILED;

    uint64_t next_sp = position_sp(unwinder, position);
    if (!register_get(registers, rule->return_register, &pc))
        return is_past_copy(unwinder->copy, next_sp) ? STEP_PAST_COPY : STEP_FAILED;

    /* Only a leaf can share its caller's stack pointer. This is what ends a loop. */
    bool may_change_stacks = rule->signal_frame || rule->go_role == GO_VDSO_CALL;
    if (!may_change_stacks && (next_sp < sp || (next_sp == sp && !position->interrupted)))
        return STEP_FAILED;

    /* A zero ends a stack by convention. A leaf that finds one more likely has a wrong rule. */
    if (pc == 0)
        return position->interrupted || rule->is_derived ? STEP_FAILED : STEP_OUTERMOST;
    if (rule->signal_frame || rule->go_role == GO_INJECTED) {
        registers->pc = pc & unwinder->address_mask;
        position->interrupted = true;
    } else {
        step_return_to(unwinder, position, pc);
    }
    return STEP_TAKEN;
}

static bool is_on_goroutine_stack(const GoState *go, uint64_t sp)
{
    return sp >= go->stack_low && sp < go->stack_high;
}

/* Goes on in the prologue that found its goroutine's stack too small. */
static StepResult step_over_more_stack(const Unwinder *unwinder, Position *position)
{
    const Architecture *architecture = unwinder->architecture;
    UserFrame caller;

    step_return_to(unwinder, position, unwinder->go->saved_pc);
    register_set(&position->registers, architecture->sp, unwinder->go->saved_sp);
    register_set(&position->registers, architecture->link, unwinder->go->saved_link);
    position->interrupted = true;

    /* A preemption leads on to the scheduler, which by now may have picked another goroutine. */
    step_locate(unwinder->space, position->registers.pc, &caller);
    const CfiRule *rule = step_find_rule(unwinder, &caller, false);
    bool is_in_prologue = rule->kind == CFI_SIMPLE && rule->cfa_offset <= (int)sizeof(uint64_t);
    return is_in_prologue ? STEP_TAKEN : STEP_OUTERMOST;
}

/* Goes on with the C functions that have called Go, which are on the thread's stack. */
static StepResult step_over_callback(const Unwinder *unwinder, const CfiRule *rule,
                                     Position *position)
{
    /* Only the innermost such call's place on the thread's stack is known. */
    if (position->goroutine_sp) {
        unwinder->out->is_guessed = true;
        return step_plainly(unwinder, rule, position);
    }
    position->goroutine_sp = position_sp(unwinder, position) + (uint64_t)rule->cfa_offset;
    register_set(&position->registers, unwinder->architecture->sp, unwinder->go->system_sp);
    return step_plainly(unwinder, rule, position);
}

/* Steps over a function of Go's runtime that moves from one stack to another. */
static StepResult step_over_switch(const Unwinder *unwinder, const CfiRule *rule,
                                   Position *position)
{
    const GoState *go = unwinder->go;

    if (go && is_on_goroutine_stack(go, position_sp(unwinder, position)))
        return (rule->go_role == GO_CALLBACK ? step_over_callback : step_plainly)(unwinder, rule,
                                                                                  position);
    if (rule->go_role == GO_CALLBACK)
        return go ? step_plainly(unwinder, rule, position) : STEP_FAILED;
    if (rule->go_role == GO_SCHEDULER || (rule->go_role == GO_MORE_STACK && go && !go->saved_sp))
        return STEP_OUTERMOST;
    if (!go)
        return STEP_FAILED;
    if (rule->go_role == GO_MORE_STACK)
        return step_over_more_stack(unwinder, position);

    register_set(&position->registers, unwinder->architecture->sp,
                 position->goroutine_sp ?: go->saved_sp);
    register_set(&position->registers, unwinder->architecture->link, go->saved_link);
    return step_plainly(unwinder, rule, position);
}

StepResult step_by_rule(const Unwinder *unwinder, const CfiRule *rule, Position *position)
{
    const Architecture *architecture = unwinder->architecture;
    uint64_t link;

    if (rule->kind == CFI_OUTERMOST)
        return STEP_OUTERMOST;
    if (rule->kind == CFI_NONE)
        return STEP_FAILED;
    if (rule->kind == CFI_SIGRETURN)
        return step_signal_frame(unwinder, position);
    if (rule->go_role >= GO_SYSTEM_STACK && rule->go_role <= GO_CALLBACK)
        return step_over_switch(unwinder, rule, position);

    StepResult result = step_plainly(unwinder, rule, position);
    if (result == STEP_TAKEN && rule->go_role == GO_SIGNAL)
        return step_signal_frame(unwinder, position);

    uint64_t sp = position_sp(unwinder, position);
    if (rule->go_role == GO_INJECTED && architecture->link != NO_REGISTER &&
        stack_read(unwinder->copy, sp, &link)) {
        register_set(&position->registers, architecture->link, link);
        register_set(&position->registers, architecture->sp, sp + GO_INJECTED_BYTES);
    }
    return result;
}

bool step_by_frame_pointer(const Unwinder *unwinder, Position *position)
{
    const Architecture *architecture = unwinder->architecture;
    Registers *registers = &position->registers;
    uint64_t word = stack_word_bytes(unwinder->copy), fp, caller_fp, pc;

    if (!register_get(registers, architecture->fp, &fp) ||
        fp < registers->values[architecture->sp] || !stack_read(unwinder->copy, fp, &caller_fp) ||
        !stack_read(unwinder->copy, fp + word, &pc) ||
        !space_find(unwinder->space, pc & unwinder->address_mask))
        return false;

    register_set(registers, architecture->fp, caller_fp);
    register_set(registers, architecture->sp, fp + 2 * word);
    step_return_to(unwinder, position, pc);
    position->is_by_frame_pointer = true;

    /* On aarch64 the pair can be anywhere in its frame, so the caller's stack pointer follows only
     * from where the caller's own rule puts the caller's pair. */
    UserFrame caller;
    if (architecture->link != NO_REGISTER &&
        step_locate(unwinder->space, registers->pc - 1, &caller)) {
        const CfiRule *rule = step_find_rule(unwinder, &caller, true);
        for (unsigned i = 0; rule->kind == CFI_SIMPLE && i < rule->n_saved; i++)
            if (rule->saved_registers[i] == architecture->fp &&
                rule->cfa_register == architecture->sp && caller_fp > fp)
                registers->values[architecture->sp] =
                    caller_fp - rule->saved_offsets[i] - rule->cfa_offset;
    }
    return true;
}
