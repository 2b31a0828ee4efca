/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/vector-loops.h"

#include "client/debuginfo/die.h"
#include "client/debuginfo/disassemble.h"

/* GCC turns the branches of no larger loop into selections. */
#define LOOP_BLOCKS_MAX 64
/* With a profile, GCC may inline a leaf function of up to this size into a loop. */
#define INLINED_BYTES_MAX 256
#define ELEMENT_BYTES_MAX 8

typedef enum Visit {
    VISIT_NOT_YET,
    VISIT_ACTIVE,
    VISIT_DONE,
} Visit;

/* What the registers may hold at one point of a loop. */
typedef struct Values {
    Registers varying; /* a value that is not the same in each iteration */
    Registers data;    /* one that comes from a varying address */
} Values;

/* Blocks are numbered from 1. */
typedef struct Block {
    uint64_t address;
    const Instruction *first, *last;
    uint32_t successors[2]; /* zero if there is none, or it is not in the function */
    IdVector predecessors, latches;
    bool has_call, has_inlinable_call;
    Visit visit;
    uint32_t loop; /* the header of the loop that it was last found in */
    Values values; /* at its start, in that loop */
} Block;

typedef struct FlowGraph {
    DebugFiles *files;
    bool may_invent_stores;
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
        if (instruction->kind == INSTRUCTION_CALL && !block->has_call) {
            block->has_inlinable_call = is_inlinable(graph->files, instruction->target);
            block->has_call = !block->has_inlinable_call;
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

/* Fills BODY with the blocks on the paths from HEADER back to it that have no call. GCC may
 * move the other paths out of the loop. Returns false if there is none. */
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
            if (before->has_call || before->loop == header)
                continue;
            before->loop = header;
            VECTOR_PUSH(body, *id);
        }
    }
    return is_closed && body->n <= LOOP_BLOCKS_MAX && !block_of(graph, header)->has_call;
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

        values.data = assign(values.data, one->writes, is_data);
        values.varying = assign(values.varying, one->writes, one->reads & values.varying);
    }
    return values;
}

static bool is_in_loop(const FlowGraph *graph, uint32_t id, const IdVector *body)
{
    return id && block_of(graph, id)->loop == body->items[0];
}

/* Sets the values of each block. */
static void find_values(const FlowGraph *graph, const IdVector *body)
{
    Registers written = 0;

    VECTOR_FOREACH(id, body) {
        Block *block = block_of(graph, *id);

        block->values = (Values){};
        for (const Instruction *one = block->first; one <= block->last; one++)
            written |= one->writes;
    }
    block_of(graph, body->items[0])->values.varying = written;

    for (bool has_changed = true; TAKE_VALUE(has_changed, false);)
        VECTOR_FOREACH(id, body) {
            Values after = run_block(block_of(graph, *id));

            ARRAY_FOREACH(successor, block_of(graph, *id)->successors) {
                if (!is_in_loop(graph, *successor, body))
                    continue;

                Values *next = &block_of(graph, *successor)->values;
                has_changed |= (after.varying & ~next->varying) || (after.data & ~next->data);
                next->varying |= after.varying;
                next->data |= after.data;
            }
        }
}

/* What a loop's body has. */
typedef struct Summary {
    size_t n_conditions;    /* all of them, with or without a branch */
    size_t n_data_branches; /* inside the loop */
    size_t n_counted_exits, n_data_exits;
    size_t n_stores; /* to varying addresses */
    const Instruction *store;
    uint32_t store_block;
    Registers strided; /* those that advance by more than an element */
    bool always_divides, has_inner_loop;
} Summary;

/* A comparison of vectors, such as pcmpgtd or cmgt, sets no flags. */
static bool is_condition(const Instruction *instruction)
{
    return instruction->is_conditional || (instruction->reads & REGISTER_FLAGS) ||
           (strstr(instruction->text, "cm") && !(instruction->writes & REGISTER_FLAGS));
}

static bool is_integer_division(const Instruction *instruction)
{
    static const char *const mnemonics[] = { "divl", "divq", "idiv", "sdiv", "udiv" };

    ARRAY_FOREACH(mnemonic, mnemonics)
        if (startswith(instruction->text, *mnemonic))
            return true;
    return false;
}

/* Whether each iteration runs the block. It may say no for one that does. */
static bool always_runs(const FlowGraph *graph, uint32_t id, const IdVector *body)
{
    uint32_t header = body->items[0], at = header;

    for (size_t i = 0; i < body->n && at != id; i++) {
        const uint32_t *next = block_of(graph, at)->successors;

        if (is_in_loop(graph, next[0], body) == is_in_loop(graph, next[1], body))
            return false;
        at = next[!is_in_loop(graph, next[0], body)];
    }
    return at == id;
}

static void summarize_block(const FlowGraph *graph, uint32_t id, const IdVector *body,
                            Summary *summary)
{
    const Block *block = block_of(graph, id);
    Registers varying = block_of(graph, body->items[0])->values.varying;
    Values values = run_block(block);

    summary->has_inner_loop |= id != body->items[0] && block->latches.n > 0;
    summary->n_conditions += block->has_inlinable_call;
    for (const Instruction *one = block->first; one <= block->last; one++) {
        summary->n_conditions += is_condition(one);
        summary->always_divides |= is_integer_division(one) && always_runs(graph, id, body);
        summary->strided |= llabs(one->step) > ELEMENT_BYTES_MAX ? one->writes : 0;
        if (one->is_store && (one->addressing & varying)) {
            summary->n_stores++;
            summary->store = one;
            summary->store_block = id;
        }
    }
    if (!block->last->is_conditional)
        return;

    bool is_on_data = block->last->reads & values.data;
    if (is_in_loop(graph, block->successors[0], body) &&
        is_in_loop(graph, block->successors[1], body))
        summary->n_data_branches += is_on_data;
    else if (is_on_data)
        summary->n_data_exits++;
    else
        summary->n_counted_exits += (block->last->reads & values.varying) != 0;
}

/* Whether the loop is just `if (data) array[i].member = value`. No x86 has a vector store for that,
 * so GCC could vectorize it only by storing where the program does not. */
static bool only_sets_members(const FlowGraph *graph, const Summary *summary, const IdVector *body)
{
    if (graph->may_invent_stores || summary->n_conditions != 2 || summary->n_data_branches != 1 ||
        summary->n_stores != 1 || !(summary->store->addressing & summary->strided))
        return false;

    const Block *store = block_of(graph, summary->store_block);
    if (store->predecessors.n != 1 || summary->store_block == body->items[0])
        return false;

    const uint32_t *sides = block_of(graph, store->predecessors.items[0])->successors;
    return is_in_loop(graph, sides[0], body) && is_in_loop(graph, sides[1], body);
}

/* GCC vectorizes only a loop whose number of iterations it can compute beforehand. Before that, it
 * moves an exit on an unchanging condition out of the loop, and may give a store a loop of its own,
 * away from a division. */
static bool may_crash(const FlowGraph *graph, const IdVector *body)
{
    Summary summary = {};

    find_values(graph, body);
    VECTOR_FOREACH(id, body)
        summarize_block(graph, *id, body, &summary);

    if (summary.n_conditions < 2 || summary.n_data_exits > 0)
        return false;

    /* Only an innermost loop is vectorized. Jump threading makes one look like a nest of loops, but
     * that has several copies of its exit. */
    if (summary.n_counted_exits < (summary.has_inner_loop ? 2 : 1))
        return false;
    if (summary.always_divides && summary.n_stores == 0)
        return false;
    return !only_sets_members(graph, &summary, body);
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
static bool may_invent_stores(const char *producer)
{
    return !strstr(producer, " -O") || strstr(producer, " -Ofast") ||
           strstr(producer, " -fallow-store-data-races");
}

bool vector_loops_find(DebugFiles *files, Unit *unit, uint32_t scope, IdVector *owners)
{
    Dwarf_Die *root = unit_index_root(debug_files_units(files), unit);
    Dwarf_Die *function = &unit->scopes.items[scope - 1].die;
    _cleanup_(flow_graph_done)
        FlowGraph graph = { files, .may_invent_stores =
                                       may_invent_stores(die_text(root, DW_AT_producer) ?: "") };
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
