/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every path to a function's return undoes the same frame. So this follows one such path, and
 * keeps each register's value in terms of the registers and the stack at the path's start. At the
 * return, those terms are the rule. The search needs no function bounds, which a stripped binary
 * without unwind tables does not have.
 *
 * A call that never returns is the hazard: the path then runs on into the next function, whose
 * return says that the frame is empty. A symbol ends such a path. Without symbols, a path is
 * preferred on which the stack is aligned at each call, and the unwinder checks the return address
 * that any derived rule gives. */
#include "common/unwind/epilogue.h"

#define INSTRUCTIONS_MAX 4096
#define WAITING_PATHS_MAX 256
#define STORES_MAX 16
#define STACK_ALIGNMENT 16
#define WORD_BYTES 8
#define FRAME_BYTES_MAX (1 << 28)

typedef enum TermKind {
    TERM_UNKNOWN,
    TERM_SUM,  /* base + offset */
    TERM_WORD, /* the word at base + offset */
} TermKind;

/* A value, in terms of the registers and the memory at the start of the search. */
typedef struct Term {
    uint8_t kind, base;
    int32_t offset;
} Term;

typedef struct StoredTerm {
    Term address, value;
} StoredTerm;

typedef struct CodePath {
    uint64_t pc;
    Term registers[N_REGISTERS];
    StoredTerm stores[STORES_MAX];
    size_t n_stores;
    Term sp_at_call; /* at the path's first call */
} CodePath;

typedef struct EpilogueSearch {
    const Architecture *architecture;
    Binary *binary;
    VECTOR(CodePath) waiting;
    Map visited; /* by address */
} EpilogueSearch;

static bool terms_are_equal(Term a, Term b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static Term add_offset(Term term, int64_t offset)
{
    if (offset == 0)
        return term;
    if (term.kind != TERM_SUM || llabs(term.offset + offset) > FRAME_BYTES_MAX)
        return (Term){};
    return (Term){ TERM_SUM, term.base, (int32_t)(term.offset + offset) };
}

static StoredTerm *find_store(CodePath *path, Term address)
{
    for (size_t i = 0; i < path->n_stores; i++)
        if (terms_are_equal(path->stores[i].address, address))
            return &path->stores[i];
    return NULL;
}

static Term load(const Architecture *architecture, CodePath *path, Term address)
{
    const StoredTerm *stored = find_store(path, address);

    if (stored)
        return stored->value;

    /* What is below the stack pointer at the start is the path's own, and was of no interest. */
    if (address.kind != TERM_SUM || (address.base == architecture->sp && address.offset < 0))
        return (Term){};
    return (Term){ TERM_WORD, address.base, address.offset };
}

/* Only what a prologue saves needs to be found again. */
static void store(const Architecture *architecture, CodePath *path, Term address, Term value)
{
    StoredTerm *stored = find_store(path, address);
    bool is_saved = value.kind == TERM_SUM &&
                    ((architecture->preserved >> value.base & 1) ||
                     value.base == architecture->sp || value.base == architecture->link);

    if (stored)
        stored->value = value;
    else if (is_saved && address.kind == TERM_SUM && address.base == architecture->sp &&
             path->n_stores < STORES_MAX)
        path->stores[path->n_stores++] = (StoredTerm){ address, value };
}

static void clobber(CodePath *path, uint64_t mask)
{
    for (unsigned number = 0; number < N_REGISTERS; number++)
        if (mask >> number & 1)
            path->registers[number] = (Term){};
}

static void apply_effects(const Architecture *architecture, CodePath *path,
                          const FrameInstruction *instruction)
{
    for (size_t i = 0; i < instruction->n_effects; i++) {
        const FrameEffect *effect = &instruction->effects[i];
        Term address = add_offset(path->registers[effect->base], effect->offset);

        if (effect->kind == EFFECT_STORE)
            store(architecture, path, address, path->registers[effect->number]);
        else
            path->registers[effect->number] =
                effect->kind == EFFECT_LOAD ? load(architecture, path, address) : address;
    }
    clobber(path, instruction->clobbered);
}

static void pass_call(const Architecture *architecture, CodePath *path)
{
    if (path->sp_at_call.kind == TERM_UNKNOWN)
        path->sp_at_call = path->registers[architecture->sp];
    clobber(path, ~(architecture->preserved | UINT64_C(1) << architecture->sp));
}

static bool starts_function(Binary *binary, uint64_t address)
{
    const Symbol *symbol = symbol_table_find(&binary->symbols, address);
    const AddressRange *bounds = function_bounds_find(&binary->functions, address);

    return (symbol && symbol->start == address) || (bounds && bounds->start == address);
}

/* Whether the code at ADDRESS, which the instruction before it runs on into, is another function's.
 */
static bool is_past_function(Binary *binary, uint64_t address)
{
    return starts_function(binary, address) || (symbol_table_find(&binary->symbols, address - 1) &&
                                                !symbol_table_find(&binary->symbols, address));
}

/* Goes on with the target of a forward branch, which is nearer to the epilogue, and leaves the
 * other way for later. */
static void take_branch(EpilogueSearch *search, CodePath *path, uint64_t target)
{
    uint64_t later = MIN(path->pc, target);

    path->pc = MAX(path->pc, target);
    if (search->waiting.n < WAITING_PATHS_MAX && !map_get(&search->visited, later)) {
        VECTOR_PUSH(&search->waiting, *path);
        search->waiting.items[search->waiting.n - 1].pc = later;
    }
}

/* Returns whether PATH reaches a return, or a tail call to code that was not copied. */
static bool follow_path(EpilogueSearch *search, CodePath *path)
{
    Binary *binary = search->binary;

    while (search->visited.n < INSTRUCTIONS_MAX && !map_get(&search->visited, path->pc)) {
        Cursor code = code_copy_at(&binary->code, path->pc);
        FrameInstruction instruction = {};

        map_put(&search->visited, path->pc, true);
        if (code.left == 0)
            return starts_function(binary, path->pc);
        if (!search->architecture->decode(code, &instruction) ||
            instruction.flow == CONTROL_UNKNOWN)
            return false;
        if (instruction.flow == CONTROL_RETURN)
            return true;

        uint64_t target = path->pc + (uint64_t)instruction.target;
        path->pc += instruction.size;
        apply_effects(search->architecture, path, &instruction);
        if (instruction.flow == CONTROL_JUMP)
            path->pc = target;
        else if (instruction.flow == CONTROL_BRANCH)
            take_branch(search, path, target);
        else if (is_past_function(binary, path->pc))
            return false;
        else if (instruction.flow == CONTROL_CALL)
            pass_call(search->architecture, path);
    }
    return false;
}

/* Notes where the value that register NUMBER has at the return comes from. Returns false if a rule
 * cannot say that. */
static bool add_register(CfiRule *rule, unsigned number, Term value)
{
    if (value.kind == TERM_WORD && value.base == rule->cfa_register)
        return cfi_rule_add_saved(rule, number, value.offset - rule->cfa_offset);
    return terms_are_equal(value, (Term){ TERM_SUM, (uint8_t)number, 0 });
}

static bool make_rule(const Architecture *architecture, CodePath *path, CfiRule *rule)
{
    bool has_link = architecture->link != NO_REGISTER;
    Term sp = path->registers[architecture->sp], cfa = add_offset(sp, has_link ? 0 : WORD_BYTES);

    if (cfa.kind != TERM_SUM || (cfa.base == architecture->sp && cfa.offset < 0))
        return false;

    rule->kind = CFI_SIMPLE;
    rule->is_derived = true;
    rule->cfa_register = cfa.base;
    rule->cfa_offset = cfa.offset;
    rule->return_register = has_link ? architecture->link : architecture->pc;
    if (!add_register(rule, rule->return_register,
                      has_link ? path->registers[architecture->link]
                               : load(architecture, path, sp)))
        return false;

    /* Of the other registers, callers' rules depend on hardly any but the frame pointer. */
    for (unsigned number = 0; number < N_REGISTERS; number++)
        if ((architecture->preserved >> number & 1) &&
            !add_register(rule, number, path->registers[number]) && number == architecture->fp)
            return false;
    return true;
}

static bool is_aligned_at_call(const CodePath *path, const CfiRule *rule)
{
    return path->sp_at_call.kind != TERM_SUM || path->sp_at_call.base != rule->cfa_register ||
           (rule->cfa_offset - path->sp_at_call.offset) % STACK_ALIGNMENT == 0;
}

bool epilogue_derive_rule(const Architecture *architecture, Binary *binary, uint64_t pc,
                          bool is_return, CfiRule *rule)
{
    EpilogueSearch search = { architecture, .binary = binary };
    CodePath path = { .pc = pc };
    bool is_found = false, is_aligned = false;

    if (!architecture->decode || code_copy_at(&binary->code, pc).left == 0 ||
        (is_return && is_past_function(binary, pc)))
        return false;

    for (unsigned number = 0; number < N_REGISTERS; number++)
        path.registers[number] = (Term){ TERM_SUM, (uint8_t)number, 0 };
    if (is_return)
        pass_call(architecture, &path);

    VECTOR_PUSH(&search.waiting, path);
    while (search.waiting.n > 0 && !is_aligned) {
        CfiRule found;

        memset(&found, 0, sizeof found);
        path = search.waiting.items[--search.waiting.n];
        if (!follow_path(&search, &path) || !make_rule(architecture, &path, &found))
            continue;

        is_aligned = is_aligned_at_call(&path, &found);
        if (is_aligned || !is_found)
            memcpy(rule, &found, sizeof found);
        is_found = true;
    }
    vector_free(&search.waiting);
    map_free(&search.visited);
    return is_found;
}
