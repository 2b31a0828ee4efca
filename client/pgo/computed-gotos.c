/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/computed-gotos.h"

#include <dwarf.h>

#define TARGETS_MIN 6

/* Adds the targets of the jumps that are between START and END and have several. */
static void add_indirect_targets(const Spans *branches, uint64_t start, uint64_t end, Map *targets)
{
    const Span *previous = NULL;

    for (size_t i = VECTOR_UPPER_BOUND(branches, from, start);
         i < branches->n && branches->items[i].from < end; i++) {
        const Span *branch = &branches->items[i];

        if (branch->to <= start || branch->to >= end)
            continue;
        if (previous && previous->from == branch->from) {
            map_put(targets, previous->to, true);
            map_put(targets, branch->to, true);
        }
        previous = branch;
    }
}

static size_t count_labels(Dwarf_Die *function, const Map *addresses)
{
    _cleanup_vector_ VECTOR(Dwarf_Die) blocks = {};
    size_t n = 0;

    VECTOR_PUSH(&blocks, *function);
    while (blocks.n > 0) {
        Dwarf_Die die = blocks.items[--blocks.n];
        Dwarf_Addr address;

        for (int r = dwarf_child(&die, &die); r == 0; r = dwarf_siblingof(&die, &die))
            if (dwarf_tag(&die) == DW_TAG_label)
                n += dwarf_lowpc(&die, &address) == 0 && map_get(addresses, address);
            else if (dwarf_tag(&die) == DW_TAG_lexical_block ||
                     dwarf_tag(&die) == DW_TAG_inlined_subroutine)
                VECTOR_PUSH(&blocks, die);
    }
    return n;
}

bool has_computed_gotos(Dwarf_Die *function, const Spans *branches)
{
    _cleanup_(map_free) Map targets = {};
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        add_indirect_targets(branches, start, end, &targets);
    return targets.n >= TARGETS_MIN && count_labels(function, &targets) > targets.n / 2;
}
