/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/rounding.h"

#include <xxhash.h>

static uint64_t scramble(uint32_t id)
{
    return XXH3_64bits(&id, sizeof id);
}

/* Each portion passes its remainder on to the next. Were a leaf's portions in the order of their
 * stacks, a pattern in those, such as two callers in turn, could give one caller all the counts. */
static int compare_for_rounding(const void *left, const void *right)
{
    const Portion *a = left, *b = right;

    return COMPARE(a->leaf, b->leaf) ?: COMPARE(scramble(a->id), scramble(b->id));
}

/* Whether each portion's samples have the mean weight, so that there is nothing to round. */
static bool are_all_average(const Cost *all, const Portions *portions)
{
    VECTOR_FOREACH(portion, portions)
        if ((unsigned __int128)portion->cost.weight * all->samples !=
            (unsigned __int128)portion->cost.samples * all->weight)
            return false;
    return true;
}

void rounding_apply(Rounding *rounding, Portions *portions)
{
    const Cost *all = &rounding->all;

    if (all->weight == 0 || are_all_average(all, portions)) {
        VECTOR_FOREACH(portion, portions)
            portion->count = portion->cost.samples;
        return;
    }

    VECTOR_SORT(portions, compare_for_rounding);
    VECTOR_FOREACH(portion, portions) {
        rounding->weight += portion->cost.weight;

        unsigned __int128 scaled = (unsigned __int128)rounding->weight * all->samples;
        uint64_t count = (uint64_t)((scaled + all->weight / 2) / all->weight);
        portion->count = count - rounding->count;
        rounding->count = count;
    }
}
