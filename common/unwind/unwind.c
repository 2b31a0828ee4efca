/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks a copied stack by its rules (rules.h).
 *
 * Code that has no rule, such as JIT code, or whose rule leads nowhere, leaves a choice: the return
 * address may be in the link register, behind the frame pointer, or anywhere in the frame. Each
 * guess is tried in turn, and the first that leads all the way to an outermost frame wins. If none
 * wins, a usable frame pointer is believed.
 *
 * A guess can skip frames, or find the stale return address of a call that has ended. So the stack
 * is marked as guessed, unless no other word on it could have been the return address. */
#include "common/unwind/unwind.h"

#include "common/unwind/step.h"

/* Where there is a link register, a function without a rule may have pushed this many words. */
#define LINK_WORDS 16
/* A search for a return address ends after this many words, or this many tries. */
#define SCAN_WORDS 2048
#define SCAN_TRIES 16
/* After one search, a stack may need this many more. */
#define FURTHER_SCANS 1

typedef enum Outcome {
    OUTCOME_COMPLETE,
    OUTCOME_CUT,
    OUTCOME_NO_RULE,
} Outcome;

static bool follow(const Unwinder *unwinder, Position position, int scans);

/* Returns the rule for WORD as a return address, or NULL if no code is mapped there. */
static const CfiRule *find_return_rule(const Unwinder *unwinder, uint64_t word)
{
    UserFrame frame;

    if (!step_locate(unwinder->space, (word & unwinder->address_mask) - 1, &frame))
        return NULL;
    return step_find_rule(unwinder, &frame, true);
}

/* Whether WORD may be a return address. Any address in code that is in no binary may be one. */
static bool may_follow_call(const Unwinder *unwinder, uint64_t word)
{
    const CfiRule *rule = find_return_rule(unwinder, word);

    return rule && !rule->lacks_call;
}

/* Returns the first address from START up to END that may hold a return address, or else END. */
static uint64_t find_return_address(const Unwinder *unwinder, uint64_t start, uint64_t end)
{
    for (uint64_t slot = start, word; slot < end; slot += stack_word_bytes(unwinder->copy))
        if (!stack_read(unwinder->copy, slot, &word) || may_follow_call(unwinder, word))
            return slot;
    return end;
}

/* Whether the caller that RULE has led to is one. A table's rule is believed further. */
static bool is_credible(const Unwinder *unwinder, const CfiRule *rule, const Position *caller)
{
    UserFrame frame;

    if (!step_locate(unwinder->space, caller->registers.pc - !caller->interrupted, &frame))
        return false;
    if (!rule->is_derived)
        return true;

    const CfiRule *next = step_find_rule(unwinder, &frame, true);
    return !next->lacks_call || next->is_entry_point;
}

static bool is_signal_trampoline(const CfiRule *rule)
{
    return rule->kind == CFI_SIGRETURN || rule->signal_frame;
}

/* Adds frames for as long as there are rules. With OUTCOME_NO_RULE, POSITION is at the last one. */
static Outcome follow_rules(const Unwinder *unwinder, Position *position)
{
    UserStack *out = unwinder->out;

    for (size_t first = out->n; out->n < LIMIT_FRAMES;) {
        UserFrame *frame = &out->frames[out->n];
        bool is_return = !position->interrupted;

        if (!step_locate(unwinder->space, position->registers.pc - is_return, frame) && out->n > 0)
            return OUTCOME_CUT;
        frame->sp = position_sp(unwinder, position);

        /* No call precedes these two kinds of return address, so their frame is what follows. */
        const CfiRule *rule = step_find_rule(unwinder, frame, is_return);
        bool is_entry_point = rule->is_entry_point && out->n > first;
        if (is_return && (is_entry_point || is_signal_trampoline(rule))) {
            frame->offset++;
            frame->address++;
        }
        out->n++;
        if (is_entry_point)
            return OUTCOME_COMPLETE;

        const CfiRule used = *rule;
        Position caller = *position;
        StepResult result = step_by_rule(unwinder, &used, &caller);
        if (result == STEP_OUTERMOST)
            return OUTCOME_COMPLETE;
        if (result == STEP_PAST_COPY) {
            out->exceeds_copy = true;
            return OUTCOME_CUT;
        }
        if (result == STEP_FAILED || !is_credible(unwinder, &used, &caller))
            return OUTCOME_NO_RULE;
        *position = caller;
    }
    return OUTCOME_CUT;
}

/* Steps by the frame pointer. That may have been left by a function further out, so the step is a
 * guess if it skips a possible return address. JIT code whose callee has kept a frame pointer is
 * believed to keep one too, as its frames are full of stale return addresses. */
static bool pass_frame_pointer(const Unwinder *unwinder, Position *position)
{
    uint64_t sp = position_sp(unwinder, position);
    uint64_t fp = position->registers.values[unwinder->architecture->fp];
    UserStack *out = unwinder->out;
    const MappedFile *file = out->frames[out->n - 1].file;
    bool is_believed = position->is_by_frame_pointer && file && !file->binary;
    Position caller = *position;

    if (!step_by_frame_pointer(unwinder, &caller))
        return false;
    if (!out->is_guessed && !is_believed)
        out->is_guessed = find_return_address(unwinder, sp, fp) < fp;
    *position = caller;
    return true;
}

/* Whether the stack has no room for a caller of the frame at POSITION, as with a thread's first. */
static bool is_first_frame(const Unwinder *unwinder, const Position *position)
{
    const StackCopy *copy = unwinder->copy;
    uint64_t sp = position_sp(unwinder, position), end = copy->address + copy->size;

    return copy->is_whole && !position->interrupted && stack_holds(copy, sp) &&
           find_return_address(unwinder, sp, end) == end;
}

/* Goes on from a caller at PC with the stack pointer SP. Takes its frames back unless they
 * complete the stack. With negative SCANS, each of them must have a rule. */
static bool try_caller(const Unwinder *unwinder, Position position, uint64_t pc, uint64_t sp,
                       int scans)
{
    UserStack *out = unwinder->out;
    size_t n = out->n;
    bool was_guessed = out->is_guessed;

    if (!may_follow_call(unwinder, pc))
        return false;

    register_set(&position.registers, unwinder->architecture->sp, sp);
    step_return_to(unwinder, &position, pc);
    if (scans < 0 ? follow_rules(unwinder, &position) == OUTCOME_COMPLETE
                  : follow(unwinder, position, scans))
        return true;
    out->n = n;
    out->is_guessed = was_guessed;
    return false;
}

/* Supposes that the function at POSITION has not yet saved its return address. SCANS is as for
 * try_caller(). */
static bool try_as_leaf(const Unwinder *unwinder, const Position *position, int scans)
{
    uint64_t sp = position_sp(unwinder, position), word = stack_word_bytes(unwinder->copy), pc;

    if (!position->interrupted)
        return false;
    if (unwinder->architecture->link == NO_REGISTER)
        return stack_read(unwinder->copy, sp, &pc) &&
               try_caller(unwinder, *position, pc, sp + word, scans);
    if (!register_get(&position->registers, unwinder->architecture->link, &pc))
        return false;

    for (unsigned words = 0; words < LINK_WORDS; words += 2)
        if (try_caller(unwinder, *position, pc, sp + words * word, -1))
            return true;
    return false;
}

/* Whether the rule for the return address PC says that its function has a caller. If a stack ends
 * there all the same, PC was a stale word that a zero happened to follow. */
static bool expects_caller(const Unwinder *unwinder, uint64_t pc)
{
    const CfiRule *rule = find_return_rule(unwinder, pc);

    return rule && rule->kind != CFI_NONE && rule->kind != CFI_OUTERMOST && !rule->is_entry_point;
}

/* Tries the words of the stack as return addresses into binaries. */
static bool scan(const Unwinder *unwinder, const Position *position, int scans)
{
    uint64_t word = stack_word_bytes(unwinder->copy), slot = position_sp(unwinder, position), pc;
    uint64_t end = slot + SCAN_WORDS * word;
    UserStack *out = unwinder->out;
    size_t n = out->n;
    bool has_skipped = false;

    for (int tries = 0; tries < SCAN_TRIES; slot += word, has_skipped = true) {
        slot = find_return_address(unwinder, slot, end);
        if (slot >= end || !stack_read(unwinder->copy, slot, &pc))
            break;
        if (!space_find(unwinder->space, (pc & unwinder->address_mask) - 1)->file->binary)
            continue;

        tries++;
        if (try_caller(unwinder, *position, pc, slot + word, scans)) {
            out->is_guessed |= has_skipped || out->n > n + 1 || expects_caller(unwinder, pc);
            return true;
        }
    }
    return false;
}

/* Goes on from the last frame, which is at POSITION and has no rule. */
static bool guess(const Unwinder *unwinder, const Position *position, int scans)
{
    UserStack *out = unwinder->out;
    size_t n = out->n;
    bool was_guessed = out->is_guessed;
    Position caller = *position;

    if (is_first_frame(unwinder, position))
        return true;

    /* Any stale return address leads on if the frame pointer is followed after it. So a leaf comes
     * before the frame pointer only if rules lead all the way from it. */
    if (try_as_leaf(unwinder, position, -1)) {
        out->is_guessed = true;
        return true;
    }
    if (pass_frame_pointer(unwinder, &caller) && follow(unwinder, caller, 0))
        return true;

    out->n = n;
    out->is_guessed = true;
    if (try_as_leaf(unwinder, position, 0))
        return true;

    out->is_guessed = was_guessed;
    if (scan(unwinder, position, scans))
        return true;

    caller = *position;
    out->exceeds_copy = false;
    return pass_frame_pointer(unwinder, &caller) && follow(unwinder, caller, 0);
}

/* Goes on from a guess. Any further frame without a rule is passed by its frame pointer, or by one
 * of SCANS searches. Returns whether the stack is complete. */
static bool follow(const Unwinder *unwinder, Position position, int scans)
{
    Outcome outcome;

    do
        outcome = follow_rules(unwinder, &position);
    while (outcome == OUTCOME_NO_RULE && pass_frame_pointer(unwinder, &position));
    if (outcome != OUTCOME_NO_RULE)
        return outcome == OUTCOME_COMPLETE;
    return is_first_frame(unwinder, &position) ||
           (scans > 0 && scan(unwinder, &position, scans - 1));
}

/* A kernel gives user space 39, 42, 47 or 48 address bits, and signatures take those above. No
 * return address has a bit above the highest mapping's. */
static uint64_t choose_address_mask(const Architecture *architecture, const AddressSpace *space)
{
    uint64_t last = space_end(space) - 1;

    return architecture->signs_return_addresses ? UINT64_MAX >> __builtin_clzll(last | 1)
                                                : UINT64_MAX;
}

/* A thread in a system call has its pc after the instruction that made the call. A signal
 * trampoline ends with that instruction, so there the pc is in whatever code comes next.
 *
 * The kernel restores the pc after the other registers. Until then the stack pointer may be that of
 * either the handler or the interrupted code, so the stack is a guess. */
static void move_into_trampoline(const Unwinder *unwinder, Registers *registers, bool is_in_kernel)
{
    const Architecture *architecture = unwinder->architecture;
    UserFrame frame;

    if (!architecture->may_be_in_sigreturn)
        return;

    bool is_intact = architecture->may_be_in_sigreturn(registers);
    if ((is_intact || is_in_kernel) && step_locate(unwinder->space, registers->pc - 1, &frame) &&
        is_signal_trampoline(step_find_rule(unwinder, &frame, false))) {
        registers->pc--;
        unwinder->out->is_guessed = !is_intact;
    }
}

static void unwind(const SampledThread *thread, UserStack *out, bool *has_missed)
{
    Unwinder unwinder = { thread->architecture,
                          thread->space,
                          thread->copy,
                          thread->go,
                          choose_address_mask(thread->architecture, thread->space),
                          out,
                          has_missed };
    Position position = { *thread->registers, .interrupted = true };

    out->n = 0;
    out->is_guessed = out->exceeds_copy = false;
    move_into_trampoline(&unwinder, &position.registers, thread->is_in_kernel);

    Outcome outcome = follow_rules(&unwinder, &position);
    out->complete = outcome == OUTCOME_NO_RULE ? guess(&unwinder, &position, FURTHER_SCANS)
                                               : outcome == OUTCOME_COMPLETE;
    out->exceeds_copy &= !out->complete;
}

void unwind_stack(const SampledThread *thread, UserStack *ret)
{
    unwind(thread, ret, NULL);
}

bool unwind_stack_from_cache(const SampledThread *thread, UserStack *ret)
{
    bool has_missed = false;

    unwind(thread, ret, &has_missed);
    return !has_missed;
}

static bool is_in_main(const UserFrame *frame)
{
    Symbol symbol;

    return frame->file && frame->file->binary &&
           binary_find_symbol(frame->file->binary, frame->offset, &symbol) &&
           streq(symbol.name, "main");
}

/* The C library seldom keeps frame pointers, so a whole chain ends where it calls the program. */
static bool chain_is_complete(const Architecture *architecture, const UserStack *stack,
                              bool is_main_thread)
{
    const UserFrame *last = &stack->frames[stack->n - 1];

    if (step_find_rule(&(Unwinder){ .architecture = architecture }, last, stack->n > 1)->kind ==
        CFI_OUTERMOST)
        return true;
    if (!is_main_thread)
        return stack->n > 1 && last->file && strstr(last->file->path, "/libc.so");

    for (size_t i = stack->n - MIN(stack->n, 3); i < stack->n; i++)
        if (is_in_main(&stack->frames[i]))
            return true;
    return false;
}

void unwind_chain(const Architecture *architecture, const AddressSpace *space,
                  const uint64_t *addresses, size_t n, bool is_main_thread, UserStack *ret)
{
    uint64_t mask = choose_address_mask(architecture, space);

    ret->is_guessed = ret->exceeds_copy = false;
    for (ret->n = 0; ret->n < MIN(n, LIMIT_FRAMES); ret->n++) {
        uint64_t address = (addresses[ret->n] & mask) - (ret->n > 0);

        if (!step_locate(space, address, &ret->frames[ret->n]) && ret->n > 0)
            break;
    }
    ret->complete = ret->n > 0 && chain_is_complete(architecture, ret, is_main_thread);
}
