/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/computed-gotos.h"

/* Jump threading can copy a small switch too. */
#define SHARED_TARGETS_MIN 6

/* Adds the branches between START and END that are neither calls nor returns. */
static void find_jumps(const Spans *branches, uint64_t start, uint64_t end, Spans *jumps)
{
    size_t first = VECTOR_UPPER_BOUND(branches, from, start);
    size_t last = VECTOR_UPPER_BOUND(branches, from, end - 1);
    _cleanup_(map_free) Map after_calls = {};

    for (size_t i = first; i < last; i++)
        if (branches->items[i].to == start)
            for (uint64_t length = 1; length <= CALL_BYTES_MAX; length++)
                map_put(&after_calls, branches->items[i].from + length, true);

    for (size_t i = first; i < last; i++) {
        const Span *branch = &branches->items[i];

        if (branch->to > start && branch->to < end && !map_get(&after_calls, branch->to))
            VECTOR_PUSH(jumps, *branch);
    }
}

static void keep_indirect(Spans *jumps)
{
    _cleanup_(map_free) Map n_targets = {};
    size_t kept = 0;

    VECTOR_FOREACH(jump, jumps)
        map_add(&n_targets, jump->from, 1);
    VECTOR_FOREACH(jump, jumps)
        if (map_get(&n_targets, jump->from) > 1)
            jumps->items[kept++] = *jump;
    jumps->n = kept;
}

bool has_computed_gotos(Dwarf_Die *function, const Spans *branches)
{
    _cleanup_(map_free) Map n_sources = {};
    _cleanup_vector_ Spans jumps = {};
    Dwarf_Addr base, start, end;
    size_t n_shared = 0;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        find_jumps(branches, start, end, &jumps);
    keep_indirect(&jumps);

    VECTOR_FOREACH(jump, &jumps)
        map_add(&n_sources, jump->to, 1);
    MAP_FOREACH(target, &n_sources)
        n_shared += target->value > 1;
    return n_shared >= SHARED_TARGETS_MIN;
}
