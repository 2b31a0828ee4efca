/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/prune.h"

typedef struct Candidate {
    Instance *function;
    size_t position; /* in the profile, which breaks ties */
    size_t cold_lines;
    double total_per_line;
} Candidate;

static bool is_cold(const LineCount *line)
{
    return line->count == 0 && line->n_calls == 0;
}

static size_t count_cold_lines(const Instance *instance)
{
    size_t n = 0;

    VECTOR_FOREACH(line, &instance->lines)
        n += is_cold(line);
    VECTOR_FOREACH(inlined, &instance->inlined)
        n += count_cold_lines(*inlined);
    return n;
}

static void remove_cold_lines(Instance *instance)
{
    size_t lines = 0, calls = 0;

    VECTOR_FOREACH(line, &instance->lines)
        if (!is_cold(line))
            instance->lines.items[lines++] = *line;
    instance->lines.n = lines;

    VECTOR_FOREACH(inlined, &instance->inlined) {
        if ((*inlined)->total == 0 && (*inlined)->bytes == 0)
            continue;
        remove_cold_lines(*inlined);
        instance->inlined.items[calls++] = *inlined;
    }
    instance->inlined.n = calls;
}

static int compare_best_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    return COMPARE(b->total_per_line, a->total_per_line) ?: COMPARE(a->position, b->position);
}

void prune_cold_lines(SourceProfile *profile, size_t limit)
{
    _cleanup_vector_ VECTOR(Candidate) candidates = {};

    for (size_t i = 0; i < profile->functions.n; i++) {
        Instance *function = profile->functions.items[i];
        size_t n = count_cold_lines(function);

        if (n > 0)
            VECTOR_PUSH(&candidates, { function, i, n, (double)function->total / (double)n });
    }
    VECTOR_SORT(&candidates, compare_best_first);

    VECTOR_FOREACH(candidate, &candidates)
        if (candidate->cold_lines <= limit)
            limit -= candidate->cold_lines;
        else
            remove_cold_lines(candidate->function);
}
