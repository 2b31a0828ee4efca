/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/code-map.h"

#include "client/pgo/functions.h"

static void sort_unique(AddressCounts *addresses)
{
    size_t kept = 0;

    VECTOR_SORT(addresses, compare_address_counts);
    VECTOR_FOREACH(item, addresses)
        if (kept == 0 || item->address != addresses->items[kept - 1].address)
            addresses->items[kept++] = *item;
    addresses->n = kept;
}

static void add_instruction(CodeMap *map, uint64_t address)
{
    VECTOR_PUSH(&map->instructions, { address, counts_at(map->counts, address) });
}

static void add_branch(CodeMap *map, DebugFiles *files, const Span *branch)
{
    const Symbol *target = debug_files_find_symbol(files, branch->to);
    bool is_local =
        branch->from && branch->to && debug_files_find_symbol(files, branch->from) == target;
    bool is_call = !is_local && target && target->start == branch->to;

    if (is_local)
        map_add(&map->jumps, branch->to, branch->count);
    if (is_local && branch->to <= branch->from)
        map_put(&map->loop_starts, branch->from, branch->to);
    if (is_local || is_call)
        VECTOR_PUSH(&map->block_starts, { .address = branch->to });
    if (!branch->from)
        return;

    add_instruction(map, branch->from);

    /* The call of a function's own part is not in the source, and has the position of a branch. */
    if (!is_call || !is_part_name(target->name))
        map_put(&map->branches, branch->from, is_call ? BRANCH_CALL : BRANCH_JUMP);
    if (!is_call)
        VECTOR_PUSH(&map->block_starts, { .address = branch->from + 1 });
}

void code_map_init(CodeMap *map, const TrainedProgram *trained)
{
    const Counts *counts = &trained->counts;

    *map = (CodeMap){ .counts = counts };
    if (!counts_have_branches(counts)) {
        VECTOR_FOREACH(sample, &counts->samples)
            VECTOR_PUSH(&map->instructions, { sample->from, sample->count });
        return;
    }

    VECTOR_FOREACH(range, &counts->ranges) {
        add_instruction(map, range->from);
        add_instruction(map, range->to);
    }
    VECTOR_FOREACH(branch, &counts->branches)
        add_branch(map, trained->files, branch);
    sort_unique(&map->instructions);
    sort_unique(&map->block_starts);
}

void code_map_done(CodeMap *map)
{
    vector_free(&map->instructions);
    vector_free(&map->block_starts);
    map_free(&map->branches);
    map_free(&map->loop_starts);
    map_free(&map->jumps);
}

uint64_t code_map_count(const CodeMap *map, uint64_t address)
{
    if (counts_have_branches(map->counts))
        return counts_at(map->counts, address);

    size_t after = VECTOR_UPPER_BOUND(&map->instructions, address, address);
    const AddressCount *sample = after > 0 ? &map->instructions.items[after - 1] : NULL;
    return sample && sample->address == address ? sample->count : 0;
}

uint32_t code_map_block(const CodeMap *map, uint64_t address)
{
    return (uint32_t)VECTOR_UPPER_BOUND(&map->block_starts, address, address);
}

BranchKind code_map_branch(const CodeMap *map, uint64_t address)
{
    return (BranchKind)map_get(&map->branches, address);
}

uint64_t code_map_jumps(const CodeMap *map, uint64_t address)
{
    return map_get(&map->jumps, address);
}

uint64_t code_map_loop_start(const CodeMap *map, uint64_t address)
{
    return map_get(&map->loop_starts, address);
}

bool code_map_has_run(const CodeMap *map, uint64_t start, uint64_t end)
{
    size_t after = VECTOR_UPPER_BOUND(&map->instructions, address, end - 1);

    return start < end && after > 0 && map->instructions.items[after - 1].address >= start;
}
