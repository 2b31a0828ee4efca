/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/choose-function.h"

#include "client/util/format.h"
#include "common/base/log.h"

typedef enum MatchQuality {
    QUALITY_NONE,
    QUALITY_SUBSTRING, /* only good for a hint */
    QUALITY_PATTERN,
    QUALITY_EXACT,
} MatchQuality;

typedef struct FunctionMatch {
    uint32_t function;
    MatchQuality quality;
    uint64_t weight;
    const char *name;
} FunctionMatch;

static MatchQuality match_quality(const char *pattern, const Names *names, uint32_t id)
{
    const ProfileFunction *function = names_function(names, id);

    if (function->kind == FRAME_PROCESS)
        return QUALITY_NONE;
    if (streq(pattern, function->name))
        return QUALITY_EXACT;
    if (names_function_matches(names, id, pattern))
        return QUALITY_PATTERN;
    return strcasestr(function->name, pattern) ? QUALITY_SUBSTRING : QUALITY_NONE;
}

static int compare_candidates(const void *left, const void *right)
{
    const FunctionMatch *a = left, *b = right;

    return COMPARE(b->quality, a->quality) ?: COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

int choose_function(const Profile *profile, const char *pattern, const uint64_t *weights,
                    uint32_t *ret, Error *error)
{
    _cleanup_vector_ VECTOR(FunctionMatch) candidates = {};
    const FunctionMatch *rival = NULL;
    size_t n_rivals = 0;

    for (uint32_t id = 1; id <= profile->names.functions.n; id++) {
        const ProfileFunction *function = names_function(&profile->names, id);
        MatchQuality quality =
            weights[id] > 0 ? match_quality(pattern, &profile->names, id) : QUALITY_NONE;

        if (quality != QUALITY_NONE)
            VECTOR_PUSH(&candidates, { id, quality, weights[id], function->name });
    }
    VECTOR_SORT(&candidates, compare_candidates);

    const FunctionMatch *best = candidates.items;
    if ((!best || best->quality == QUALITY_SUBSTRING) && profile->frames != FRAMES_ALL)
        return error_set(error, -ENOENT, "no sample is in a %s function named '%s'; %s",
                         profile->frames == FRAMES_SCRIPT ? "script" : "native", pattern,
                         "--frames hides the others");
    if (!best)
        return error_set(error, -ENOENT, "no sample is in a function named '%s'; %s", pattern,
                         profile->shows_inlined
                             ? "'profctl report' lists those that have some"
                             : "if it was inlined, 'profctl report --inline' shows it, and a "
                               "stripped binary needs --debug-dir");
    if (best->quality == QUALITY_SUBSTRING)
        return error_set(error, -ENOENT,
                         "no sample is in a function named '%s'; did you mean '%s'?", pattern,
                         best->name);

    VECTOR_FOREACH(other, &candidates)
        if (other->quality == QUALITY_PATTERN && !streq(other->name, best->name) && n_rivals++ == 0)
            rival = other;
    if (rival)
        diagnose_info(profile->diagnostics,
                      "'%s' also fits %zu other function%s; a whole name picks one, as in '%s'",
                      pattern, n_rivals, plural(n_rivals), rival->name);
    *ret = best->function;
    return 0;
}
