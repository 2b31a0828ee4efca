#include "client/analysis/choose-function.h"

#include "client/util/format.h"
#include "common/base/log.h"

typedef enum Fit {
    FIT_NONE,
    FIT_PART, /* only good for a hint */
    FIT_PATTERN,
    FIT_EXACT,
} Fit;

typedef struct Candidate {
    uint32_t function;
    Fit fit;
    uint64_t weight;
    const char *name;
} Candidate;

static Fit fit_of(const char *pattern, const Names *names, uint32_t id)
{
    const ProfileFunction *function = names_function(names, id);

    if (function->kind == FUNCTION_PROCESS)
        return FIT_NONE;
    if (streq(pattern, function->name))
        return FIT_EXACT;
    if (names_function_matches(names, id, pattern))
        return FIT_PATTERN;
    return strcasestr(function->name, pattern) ? FIT_PART : FIT_NONE;
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    return COMPARE(b->fit, a->fit) ?: COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

int choose_function(const Profile *profile, const char *pattern, const uint64_t *weights,
                    uint32_t *ret, Error *error)
{
    _cleanup_vector_ VECTOR(Candidate) candidates = {};
    const Candidate *rival = NULL;
    size_t n_rivals = 0;

    for (uint32_t id = 1; id <= profile->names.functions.n; id++) {
        const ProfileFunction *function = names_function(&profile->names, id);
        Fit fit = weights[id] > 0 ? fit_of(pattern, &profile->names, id) : FIT_NONE;

        if (fit != FIT_NONE)
            VECTOR_PUSH(&candidates, { id, fit, weights[id], function->name });
    }
    VECTOR_SORT(&candidates, compare_candidates);

    const Candidate *best = candidates.items;
    if (!best)
        return error_set(error, -ENOENT, "no sample is in a function named '%s'; %s", pattern,
                         profile->shows_inlined
                             ? "'profctl report' lists those that have some"
                             : "if it was inlined, 'profctl report --inline' shows it, and a "
                               "stripped binary needs --debug-dir");
    if (best->fit == FIT_PART)
        return error_set(error, -ENOENT,
                         "no sample is in a function named '%s'; did you mean '%s'?", pattern,
                         best->name);

    VECTOR_FOREACH(other, &candidates)
        if (other->fit == FIT_PATTERN && !streq(other->name, best->name) && n_rivals++ == 0)
            rival = other;
    if (rival)
        log_info("'%s' also fits %zu other function%s; a whole name picks one, as in '%s'", pattern,
                 n_rivals, plural(n_rivals), rival->name);
    *ret = best->function;
    return 0;
}
