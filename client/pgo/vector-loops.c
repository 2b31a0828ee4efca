/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/vector-loops.h"

#include "client/debuginfo/die.h"
#include "client/debuginfo/disassemble.h"

/* GCC turns the branches of no larger loop into selections. */
#define LOOP_BLOCKS_MAX 64
/* With a profile, GCC may inline a leaf function of up to this size into a loop. */
#define INLINED_BYTES_MAX 256

typedef enum Visit {
    VISIT_NOT_YET,
    VISIT_ACTIVE,
    VISIT_DONE,
} Visit;

/* What the registers may hold at one point of a loop. */
typedef struct Values {
    Registers varying; /* a value that is not the same in each iteration */
    Registers data;    /* one that comes from a varying address */

    /* On the paths of this iteration that lead here: */
    bool may_have_stored, may_not_have_stored; /* to a varying address */
    bool may_have_scattered;                   /* stored to an address that is data */
} Values;

/* Blocks are numbered from 1. */
typedef struct Block {
    uint64_t address;
    const Instruction *first, *last;
    uint32_t successors[2]; /* zero if there is none, or it is not in the function */
    IdVector predecessors, latches;
    bool is_scalar; /* it has a call or an integer division, which no vector can do */
    bool has_inlinable_call;
    Visit visit;
    uint32_t loop; /* the header of the loop that it was last found in */
    Values values; /* at its start, in that loop */
} Block;

typedef struct FlowGraph {
    DebugFiles *files;
    bool has_only_plain_stores; /* the target has no masked or scattered ones */
    Instructions instructions;
    VECTOR(Block) blocks;
} FlowGraph;

static void flow_graph_done(FlowGraph *graph)
{
    VECTOR_FOREACH(block, &graph->blocks) {
        vector_free(&block->predecessors);
        vector_free(&block->latches);
    }
    vector_free(&graph->blocks);
    instructions_free(&graph->instructions);
}

static Block *block_of(const FlowGraph *graph, uint32_t id)
{
    return &graph->blocks.items[id - 1];
}

static bool read_code(DebugFiles *files, uint64_t start, uint64_t size, Instructions *instructions)
{
    const Binary *binary = debug_files_code(files);
    const uint8_t *code = binary ? binary_bytes_at(binary, start, size) : NULL;

    return code && disassemble(binary->header.e_machine, code, size, start, instructions);
}

static bool is_inlinable(DebugFiles *files, uint64_t address)
{
    const Symbol *symbol = symbol_table_find(debug_files_symbols(files), address);
    _cleanup_(instructions_free) Instructions code = {};

    if (!symbol || symbol->size > INLINED_BYTES_MAX ||
        !read_code(files, symbol->start, symbol->size, &code))
        return false;

    VECTOR_FOREACH(instruction, &code)
        if (instruction->kind == INSTRUCTION_CALL ||
            (instruction->kind == INSTRUCTION_JUMP &&
             instruction->target - symbol->start >= symbol->size))
            return false;
    return true;
}

static int compare_instructions(const void *left, const void *right)
{
    return COMPARE(((const Instruction *)left)->address, ((const Instruction *)right)->address);
}

static bool ends_block(const Instruction *instruction)
{
    return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_RETURN;
}

static bool is_integer_division(const Instruction *instruction)
{
    static const char *const mnemonics[] = { "divl", "divq", "idiv", "sdiv", "udiv" };

    ARRAY_FOREACH(mnemonic, mnemonics)
        if (startswith(instruction->text, *mnemonic))
            return true;
    return false;
}

static void find_blocks(FlowGraph *graph)
{
    _cleanup_(map_free) Map targets = {};
    Block *block = NULL;

    VECTOR_SORT(&graph->instructions, compare_instructions);
    VECTOR_FOREACH(instruction, &graph->instructions)
        if (instruction->kind == INSTRUCTION_JUMP)
            map_put(&targets, instruction->target, true);

    VECTOR_FOREACH(instruction, &graph->instructions) {
        if (!block || ends_block(block->last) || map_get(&targets, instruction->address)) {
            VECTOR_PUSH(&graph->blocks, { instruction->address, .first = instruction });
            block = block_of(graph, (uint32_t)graph->blocks.n);
        }
        block->last = instruction;
        block->is_scalar |= is_integer_division(instruction);
        if (instruction->kind == INSTRUCTION_CALL && !block->is_scalar) {
            block->has_inlinable_call = is_inlinable(graph->files, instruction->target);
            block->is_scalar = !block->has_inlinable_call;
        }
    }
}

static uint32_t find_block(const FlowGraph *graph, uint64_t address)
{
    uint32_t id = (uint32_t)VECTOR_UPPER_BOUND(&graph->blocks, address, address);

    return id && block_of(graph, id)->address == address ? id : 0;
}

static void link_blocks(FlowGraph *graph)
{
    for (uint32_t id = 1; id <= graph->blocks.n; id++) {
        Block *block = block_of(graph, id);
        const Instruction *last = block->last;

        if (last->kind == INSTRUCTION_JUMP)
            block->successors[0] = find_block(graph, last->target);
        if (!ends_block(last) || last->is_conditional)
            block->successors[1] = find_block(graph, last->address + last->size);
        ARRAY_FOREACH(successor, block->successors)
            if (*successor)
                VECTOR_PUSH(&block_of(graph, *successor)->predecessors, id);
    }
}

/* A depth-first search. An edge to a block that it has not yet left closes a loop. */
static void find_latches(FlowGraph *graph, uint32_t root)
{
    _cleanup_vector_ VECTOR(struct {
        uint32_t id;
        size_t next;
    }) path = {};

    block_of(graph, root)->visit = VISIT_ACTIVE;
    VECTOR_PUSH(&path, { root, 0 });
    while (path.n > 0) {
        uint32_t id = path.items[path.n - 1].id;
        size_t next = path.items[path.n - 1].next++;
        Block *block = block_of(graph, id);

        if (next == ELEMENTSOF(block->successors)) {
            block->visit = VISIT_DONE;
            path.n--;
        } else if (block->successors[next]) {
            Block *successor = block_of(graph, block->successors[next]);

            if (successor->visit == VISIT_ACTIVE)
                VECTOR_PUSH(&successor->latches, id);
            if (successor->visit == VISIT_NOT_YET) {
                successor->visit = VISIT_ACTIVE;
                VECTOR_PUSH(&path, { block->successors[next], 0 });
            }
        }
    }
}

/* Fills BODY with the blocks on the paths from HEADER back to it that avoid scalar blocks. GCC may
 * move the other paths out of the loop. Returns false if there is none, or the loop is not
 * innermost. */
static bool find_body(FlowGraph *graph, uint32_t header, IdVector *body)
{
    bool is_closed = false;

    body->n = 0;
    block_of(graph, header)->loop = header;
    VECTOR_PUSH(body, header);
    for (size_t i = 0; i < body->n && body->n <= LOOP_BLOCKS_MAX; i++) {
        const Block *block = block_of(graph, body->items[i]);

        VECTOR_FOREACH(id, i == 0 ? &block->latches : &block->predecessors) {
            Block *before = block_of(graph, *id);

            is_closed |= *id == header;
            if (before->is_scalar || before->loop == header)
                continue;
            if (before->latches.n > 0)
                return false;
            before->loop = header;
            VECTOR_PUSH(body, *id);
        }
    }
    return is_closed && body->n <= LOOP_BLOCKS_MAX && !block_of(graph, header)->is_scalar;
}

static Registers assign(Registers set, Registers written, bool is_member)
{
    return is_member ? set | written : set & ~written;
}

static Values run_block(const Block *block)
{
    Values values = block->values;

    for (const Instruction *one = block->first; one <= block->last; one++) {
        bool is_data = (one->addressing & values.varying) || (one->reads & values.data);

        if (one->is_store && (one->addressing & values.varying)) {
            values.may_have_stored = true;
            values.may_not_have_stored = false;
            values.may_have_scattered |= (one->addressing & values.data) != 0;
        }
        values.data = assign(values.data, one->writes, is_data);
        values.varying = assign(values.varying, one->writes, one->reads & values.varying);
    }
    return values;
}

static bool is_in_loop(const FlowGraph *graph, uint32_t id, const IdVector *body)
{
    return id && block_of(graph, id)->loop == body->items[0];
}

/* Returns whether that changed INTO. */
static bool merge_values(Values *into, Values from)
{
    Values old = *into;

    into->varying |= from.varying;
    into->data |= from.data;
    into->may_have_stored |= from.may_have_stored;
    into->may_not_have_stored |= from.may_not_have_stored;
    into->may_have_scattered |= from.may_have_scattered;
    return into->varying != old.varying || into->data != old.data ||
           into->may_have_stored != old.may_have_stored ||
           into->may_not_have_stored != old.may_not_have_stored ||
           into->may_have_scattered != old.may_have_scattered;
}

/* Sets the values of each block, and returns those at the end of an iteration. */
static Values find_values(const FlowGraph *graph, const IdVector *body)
{
    Registers written = 0;
    Values end = {};

    VECTOR_FOREACH(id, body) {
        Block *block = block_of(graph, *id);

        block->values = (Values){};
        for (const Instruction *one = block->first; one <= block->last; one++)
            written |= one->writes;
    }
    block_of(graph, body->items[0])->values = (Values){ written, .may_not_have_stored = true };

    for (bool has_changed = true; TAKE_VALUE(has_changed, false);)
        VECTOR_FOREACH(id, body) {
            Values after = run_block(block_of(graph, *id));

            ARRAY_FOREACH(successor, block_of(graph, *id)->successors) {
                Values carried = after;

                if (*successor == body->items[0]) {
                    merge_values(&end, after);
                    carried = (Values){ after.varying, .data = after.data };
                }
                if (is_in_loop(graph, *successor, body))
                    has_changed |= merge_values(&block_of(graph, *successor)->values, carried);
            }
        }
    return end;
}

/* Without branches, a condition shows as a use of the flags or as a comparison of vectors. */
static size_t count_conditions(const Block *block)
{
    size_t n = block->has_inlinable_call;

    for (const Instruction *instruction = block->first; instruction <= block->last; instruction++)
        n += instruction->is_conditional || (instruction->reads & REGISTER_FLAGS) ||
             (strstr(instruction->text, "cm") && !(instruction->writes & REGISTER_FLAGS));
    return n;
}

/* GCC vectorizes only a loop whose number of iterations it can compute beforehand. It moves an exit
 * on an unchanging condition out of the loop. */
static bool may_crash(const FlowGraph *graph, const IdVector *body)
{
    size_t n_conditions = 0, n_counted_exits = 0;
    Values end = find_values(graph, body);

    if (graph->has_only_plain_stores &&
        (end.may_have_scattered || (end.may_have_stored && end.may_not_have_stored)))
        return false;

    VECTOR_FOREACH(id, body) {
        const Block *block = block_of(graph, *id);
        Values values = run_block(block);

        n_conditions += count_conditions(block);
        if (!block->last->is_conditional || (is_in_loop(graph, block->successors[0], body) &&
                                             is_in_loop(graph, block->successors[1], body)))
            continue;
        if (block->last->reads & values.data)
            return false;
        n_counted_exits += (block->last->reads & values.varying) != 0;
    }
    return n_counted_exits > 0 && n_conditions > 1;
}

/* Returns the innermost scope that has all of the loop's branches, which are never moved. */
static uint32_t find_owner(const FlowGraph *graph, const IdVector *body, const Unit *unit)
{
    uint32_t owner = 0;

    VECTOR_FOREACH(id, body) {
        const Instruction *last = block_of(graph, *id)->last;
        uint32_t scope = last->is_conditional ? owned_ranges_find(&unit->ranges, last->address) : 0;

        owner = owner ?: scope;
        while (scope && owner && scope != owner)
            if (scope > owner)
                scope = unit->scopes.items[scope - 1].caller;
            else
                owner = unit->scopes.items[owner - 1].caller;
    }
    return owner;
}

/* The producer string has the compiler's options, unless those were not recorded. */
static bool has_only_plain_stores(const char *producer)
{
    static const char *const options[] = { " -mavx", " -mcpu=", " -Ofast",
                                           " -fallow-store-data-races" };
    const char *architecture = strstr(producer, " -march=");

    ARRAY_FOREACH(option, options)
        if (strstr(producer, *option))
            return false;
    return strstr(producer, " -O") &&
           (!architecture || startswith(architecture, " -march=x86-64 "));
}

bool vector_loops_find(DebugFiles *files, Unit *unit, uint32_t scope, IdVector *owners)
{
    Dwarf_Die *root = unit_index_root(debug_files_units(files), unit);
    Dwarf_Die *function = &unit->scopes.items[scope - 1].die;
    _cleanup_(flow_graph_done) FlowGraph graph = {
        files, .has_only_plain_stores = has_only_plain_stores(die_text(root, DW_AT_producer) ?: "")
    };
    _cleanup_vector_ IdVector body = {};
    Dwarf_Addr base, start, end, entry = 0;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;) {
        if (!read_code(files, start, end - start, &graph.instructions))
            return false;
        entry = entry ?: start;
    }
    find_blocks(&graph);
    link_blocks(&graph);

    /* The targets of a switch have no known predecessor. */
    if (find_block(&graph, entry))
        find_latches(&graph, find_block(&graph, entry));
    for (uint32_t id = 1; id <= graph.blocks.n; id++)
        if (block_of(&graph, id)->visit == VISIT_NOT_YET &&
            block_of(&graph, id)->predecessors.n == 0)
            find_latches(&graph, id);

    for (uint32_t id = 1; id <= graph.blocks.n; id++) {
        if (block_of(&graph, id)->latches.n == 0 || !find_body(&graph, id, &body) ||
            !may_crash(&graph, &body))
            continue;
        VECTOR_PUSH(owners, find_owner(&graph, &body, unit) ?: scope);
    }
    return true;
}
