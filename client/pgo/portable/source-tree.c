/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/source-tree.h"

#include <fts.h>
#include <unistd.h>

int source_tree_open(SourceTree *tree, const char *directory, Error *error)
{
    _cleanup_free_ char *inside = must_asprintf("%s/.", directory);

    *tree = (SourceTree){ .root = access(inside, R_OK) == 0 ? realpath(inside, NULL) : NULL };
    return tree->root ? 0 : error_set_errno(error, "cannot open %s: %m", directory);
}

void source_tree_done(SourceTree *tree)
{
    free(tree->root);
    interner_free(&tree->names);
    VECTOR_FOREACH(paths, &tree->paths)
        texts_free(paths);
    vector_free(&tree->paths);
}

const char *source_tree_relative(const SourceTree *tree, const char *path)
{
    const char *rest = startswith(path, streq(tree->root, "/") ? "" : tree->root);

    return rest && *rest == '/' ? rest + 1 : NULL;
}

static Texts *paths_named(SourceTree *tree, const char *name)
{
    uint32_t id = intern(&tree->names, 0, name);

    VECTOR_EXTEND(&tree->paths, id);
    return &tree->paths.items[id - 1];
}

/* Hidden directories are left out. quilt's .pc has the unpatched copy of each patched file. */
static void index_tree(SourceTree *tree)
{
    FTS *walk = fts_open((char *[]){ tree->root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL)
            continue;
        if (entry->fts_info == FTS_D && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL)
            continue;

        Texts *paths = paths_named(tree, entry->fts_name);
        VECTOR_PUSH(paths, must_strdup(source_tree_relative(tree, entry->fts_path)));
    }
    if (walk)
        fts_close(walk);
}

/* Splits PATH in place, and resolves "." and "..". */
static void split_path(char *path, Words *components)
{
    for (const char *component; (component = strsep(&path, "/"));)
        if (streq(component, ".."))
            components->n -= components->n > 0;
        else if (*component && !streq(component, "."))
            VECTOR_PUSH(components, component);
}

typedef struct Likeness {
    size_t n_common, n_other;
} Likeness;

static Likeness compare_ends(const Words *sought, const char *path)
{
    _cleanup_free_ char *copy = must_strdup(path);
    _cleanup_vector_ Words own = {};
    size_t n = 0;

    split_path(copy, &own);
    while (n < MIN(own.n, sought->n) &&
           streq(own.items[own.n - 1 - n], sought->items[sought->n - 1 - n]))
        n++;
    return (Likeness){ n, own.n - n };
}

const char *source_tree_find(SourceTree *tree, const char *path)
{
    _cleanup_free_ char *copy = must_strdup(path);
    _cleanup_vector_ Words sought = {};
    const char *best = NULL;
    Likeness most = {};

    if (!TAKE_VALUE(tree->is_indexed, true))
        index_tree(tree);

    split_path(copy, &sought);
    const Texts *candidates = paths_named(tree, basename(path));
    VECTOR_FOREACH(candidate, candidates) {
        Likeness likeness = compare_ends(&sought, *candidate);
        int order =
            COMPARE(likeness.n_common, most.n_common) ?: COMPARE(most.n_other, likeness.n_other);

        if (!best || order > 0 || (order == 0 && strcmp(*candidate, best) < 0)) {
            best = *candidate;
            most = likeness;
        }
    }
    return best;
}
