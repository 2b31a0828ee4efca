/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks a copied stack by its call frame information.
 *
 * Code without any (assembly, JIT code, the PLT of some linkers) leaves a choice: the return
 * address may be in the link register, behind the frame pointer, or under a few pushed registers.
 * Each guess is tried in turn, and the first that leads all the way to an outermost frame wins. A
 * frame pointer left by a function further out can win too, and then skips the frames between. If
 * none wins, a usable frame pointer is believed. */
#include "common/unwind/unwind.h"

#include "common/unwind/expression.h"

/* How far past its entry point a program without CFI still counts as starting up. */
#define ENTRY_BYTES 96
#define SCAN_WORDS 16

typedef struct Unwinder {
    const Architecture *architecture;
    const AddressSpace *space;
    const StackCopy *copy;
    UserStack *out;
    bool *has_missed; /* unless NULL, no table may change; it is set where one would have to */
} Unwinder;

typedef struct Position {
    Registers registers;
    bool interrupted; /* the pc is the next instruction to run, not a return address */
} Position;

typedef enum Outcome {
    OUTCOME_COMPLETE,
    OUTCOME_CUT,
    OUTCOME_NO_CFI,
} Outcome;

static bool locate(const AddressSpace *space, uint64_t address, UserFrame *ret)
{
    const Mapping *mapping = space_find(space, address);

    *ret = mapping
               ? (UserFrame){ mapping->file, address - mapping->start + mapping->offset, address }
               : (UserFrame){};
    return mapping;
}

static const CfiRule *find_rule(const Unwinder *unwinder, const UserFrame *frame)
{
    const Architecture *architecture = unwinder->architecture;
    static const CfiRule none = { .kind = CFI_NONE }, outermost = { .kind = CFI_OUTERMOST };
    Binary *binary = frame->file ? frame->file->binary : NULL;
    uint64_t address;

    if (!binary || binary->header.e_machine != architecture->machine ||
        !binary_address_of(binary, frame->offset, &address))
        return &none;

    /* libdw also writes as it evaluates a complex rule. */
    const CfiRule *rule = unwinder->has_missed
                              ? cfi_table_peek(&binary->cfi, address)
                              : cfi_table_find(&binary->cfi, address, architecture->preserved);
    if (unwinder->has_missed && (!rule || rule->kind == CFI_COMPLEX)) {
        *unwinder->has_missed = true;
        return &outermost;
    }
    if (rule->kind == CFI_NONE && address - binary->header.e_entry < ENTRY_BYTES)
        return &outermost;
    return rule;
}

static bool has_name(const UserFrame *frame, uint64_t shift, const char *name)
{
    Symbol symbol;

    return frame->file && frame->file->binary &&
           binary_find_symbol(frame->file->binary, frame->offset + shift, &symbol) &&
           streq(symbol.name, name);
}

static bool step_simple(const Unwinder *unwinder, const CfiRule *rule, Registers *registers)
{
    uint64_t cfa;

    if (!register_get(registers, rule->cfa_register, &cfa))
        return false;
    cfa += rule->cfa_offset;

    for (unsigned i = 0; i < rule->n_saved; i++) {
        uint64_t slot = cfa + rule->saved_offsets[i], value;

        /* A slot below the sampled stack pointer has been popped: the register has its value. */
        if (stack_read(unwinder->copy, slot, &value))
            register_set(registers, rule->saved_registers[i], value);
        else if (slot >= unwinder->copy->address)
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

static void return_to(const Unwinder *unwinder, Position *position, uint64_t pc, bool interrupted)
{
    const Architecture *architecture = unwinder->architecture;

    position->registers.pc = pc & architecture->address_mask;
    position->interrupted = interrupted;
    if (!interrupted)
        position->registers.known &= architecture->preserved | UINT64_C(1) << architecture->sp;
}

static bool step_by_rule(const Unwinder *unwinder, const CfiRule *rule, Position *position)
{
    Registers *registers = &position->registers;
    uint64_t sp = registers->values[unwinder->architecture->sp], pc;

    if (!(rule->kind == CFI_SIMPLE ? step_simple : step_complex)(unwinder, rule, registers) ||
        !register_get(registers, rule->return_register, &pc))
        return false;

    /* Only a leaf can share its caller's stack pointer. This is what ends a loop. */
    uint64_t next_sp = registers->values[unwinder->architecture->sp];
    if (!rule->signal_frame && (next_sp < sp || (next_sp == sp && !position->interrupted)))
        return false;

    return_to(unwinder, position, pc, rule->signal_frame);
    return true;
}

static bool step_by_frame_pointer(const Unwinder *unwinder, Position *position)
{
    const Architecture *architecture = unwinder->architecture;
    Registers *registers = &position->registers;
    uint64_t fp, caller_fp, pc;

    if (!register_get(registers, architecture->fp, &fp) ||
        fp < registers->values[architecture->sp] || !stack_read(unwinder->copy, fp, &caller_fp) ||
        !stack_read(unwinder->copy, fp + 8, &pc) ||
        !space_find(unwinder->space, pc & architecture->address_mask))
        return false;

    register_set(registers, architecture->fp, caller_fp);
    register_set(registers, architecture->sp, fp + 16);
    return_to(unwinder, position, pc, false);

    /* On aarch64 the pair can be anywhere in its frame, so the caller's stack pointer follows only
     * from where the caller's own rule puts the caller's pair. */
    UserFrame caller;
    if (architecture->link != NO_REGISTER && locate(unwinder->space, registers->pc - 1, &caller)) {
        const CfiRule *rule = find_rule(unwinder, &caller);
        for (unsigned i = 0; rule->kind == CFI_SIMPLE && i < rule->n_saved; i++)
            if (rule->saved_registers[i] == architecture->fp &&
                rule->cfa_register == architecture->sp && caller_fp > fp)
                registers->values[architecture->sp] =
                    caller_fp - rule->saved_offsets[i] - rule->cfa_offset;
    }
    return true;
}

/* The vDSO is the only home of such a trampoline, and a handler returns to its first byte. */
static bool is_signal_trampoline(const Unwinder *unwinder, const UserFrame *frame,
                                 const Position *position)
{
    const char *name = unwinder->architecture->sigreturn_symbol;

    if (!name || !frame->file || frame->file->kind != FILE_VDSO || !frame->file->binary)
        return false;
    if (unwinder->has_missed && !frame->file->binary->symbols.indexed) {
        *unwinder->has_missed = true;
        return false;
    }
    return has_name(frame, !position->interrupted, name);
}

/* Adds frames for as long as there is CFI. With OUTCOME_NO_CFI, POSITION is at the last one. */
static Outcome follow_cfi(const Unwinder *unwinder, Position *position)
{
    const Architecture *architecture = unwinder->architecture;
    UserStack *out = unwinder->out;

    while (out->n < LIMIT_FRAMES) {
        UserFrame *frame = &out->frames[out->n];

        if (!locate(unwinder->space, position->registers.pc - !position->interrupted, frame) &&
            out->n > 0)
            return OUTCOME_CUT;
        out->n++;

        if (is_signal_trampoline(unwinder, frame, position)) {
            frame->offset += !position->interrupted;
            position->interrupted = true;
            if (!architecture->step_signal_frame(unwinder->copy, &position->registers))
                return OUTCOME_CUT;
            continue;
        }

        const CfiRule *rule = find_rule(unwinder, frame);
        if (rule->kind == CFI_OUTERMOST)
            return OUTCOME_COMPLETE;
        if (rule->kind == CFI_NONE)
            return OUTCOME_NO_CFI;

        register_set(&position->registers, architecture->pc, position->registers.pc);
        if (!step_by_rule(unwinder, rule, position))
            return OUTCOME_CUT;
    }
    return OUTCOME_CUT;
}

/* Goes on from a guess, with frame pointers for any further gap. */
static bool follow(const Unwinder *unwinder, Position position)
{
    Outcome outcome;

    do
        outcome = follow_cfi(unwinder, &position);
    while (outcome == OUTCOME_NO_CFI && step_by_frame_pointer(unwinder, &position));
    return outcome == OUTCOME_COMPLETE;
}

/* Tells a return address from a function pointer, which follows padding or a return. */
static bool may_follow_call(const Unwinder *unwinder, uint64_t address)
{
    UserFrame frame;

    if (!locate(unwinder->space, (address & unwinder->architecture->address_mask) - 1, &frame))
        return false;

    const CfiRule *rule = find_rule(unwinder, &frame);
    if (rule->kind == CFI_SIMPLE)
        return rule->cfa_register != unwinder->architecture->sp || rule->cfa_offset >= 16;
    return rule->kind != CFI_NONE;
}

/* Supposes that the function has put WORDS words on the stack. STRICT allows no further gap. */
static bool try_depth(const Unwinder *unwinder, Position position, unsigned words, bool strict)
{
    const Architecture *architecture = unwinder->architecture;
    uint64_t sp = position.registers.values[architecture->sp] + UINT64_C(8) * words, pc;
    bool has_link = architecture->link != NO_REGISTER;
    size_t n = unwinder->out->n;

    if (has_link ? sp % 16 != 0 || !register_get(&position.registers, architecture->link, &pc)
                 : !stack_read(unwinder->copy, sp, &pc))
        return false;
    if (!may_follow_call(unwinder, pc))
        return false;

    register_set(&position.registers, architecture->sp, has_link ? sp : sp + 8);
    return_to(unwinder, &position, pc, false);
    if (strict ? follow_cfi(unwinder, &position) == OUTCOME_COMPLETE : follow(unwinder, position))
        return true;
    unwinder->out->n = n;
    return false;
}

static bool guess(const Unwinder *unwinder, const Position *position)
{
    size_t n = unwinder->out->n;
    Position caller = *position;

    /* A link register that leads into code with CFI is surer than a frame pointer, which may be
     * that of a function far above. */
    if (unwinder->architecture->link != NO_REGISTER)
        for (unsigned words = 0; words < SCAN_WORDS; words++)
            if (try_depth(unwinder, *position, words, true))
                return true;
    if (position->interrupted && try_depth(unwinder, *position, 0, false))
        return true;

    bool has_frame_pointer = step_by_frame_pointer(unwinder, &caller);
    if (has_frame_pointer && follow(unwinder, caller))
        return true;
    unwinder->out->n = n;

    for (unsigned words = 1; words < SCAN_WORDS; words++)
        if (try_depth(unwinder, *position, words, false))
            return true;
    return has_frame_pointer && follow(unwinder, caller);
}

static void unwind(const Unwinder *unwinder, const Registers *registers)
{
    Position position = { *registers, true };

    unwinder->out->n = 0;
    Outcome outcome = follow_cfi(unwinder, &position);
    unwinder->out->complete =
        outcome == OUTCOME_NO_CFI ? guess(unwinder, &position) : outcome == OUTCOME_COMPLETE;
}

void unwind_stack(const Architecture *architecture, const AddressSpace *space,
                  const Registers *registers, const StackCopy *copy, UserStack *ret)
{
    unwind(&(Unwinder){ architecture, space, copy, ret, NULL }, registers);
}

bool unwind_stack_from_cache(const Architecture *architecture, const AddressSpace *space,
                             const Registers *registers, const StackCopy *copy, UserStack *ret)
{
    bool has_missed = false;

    unwind(&(Unwinder){ architecture, space, copy, ret, &has_missed }, registers);
    return !has_missed;
}

/* The C library seldom keeps frame pointers, so a whole chain ends where it calls the program. */
static bool chain_is_complete(const Architecture *architecture, const UserStack *stack,
                              bool is_main_thread)
{
    const UserFrame *last = &stack->frames[stack->n - 1];

    if (find_rule(&(Unwinder){ .architecture = architecture }, last)->kind == CFI_OUTERMOST)
        return true;
    if (!is_main_thread)
        return stack->n > 1 && last->file && strstr(last->file->path, "/libc.so");

    for (size_t i = stack->n - MIN(stack->n, 3); i < stack->n; i++)
        if (has_name(&stack->frames[i], 0, "main"))
            return true;
    return false;
}

void unwind_chain(const Architecture *architecture, const AddressSpace *space,
                  const uint64_t *addresses, size_t n, bool is_main_thread, UserStack *ret)
{
    for (ret->n = 0; ret->n < MIN(n, LIMIT_FRAMES); ret->n++) {
        uint64_t address = (addresses[ret->n] & architecture->address_mask) - (ret->n > 0);

        if (!locate(space, address, &ret->frames[ret->n]) && ret->n > 0)
            break;
    }
    ret->complete = ret->n > 0 && chain_is_complete(architecture, ret, is_main_thread);
}
