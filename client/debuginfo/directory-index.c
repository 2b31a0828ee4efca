/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/directory-index.h"

#include <fts.h>

#include "common/base/alloc.h"
#include "common/elf/binary.h"

void directory_index_done(DirectoryIndex *index)
{
    texts_free(&index->roots);
    interner_free(&index->keys);
    VECTOR_FOREACH(paths, &index->paths)
        texts_free(paths);
    vector_free(&index->paths);
}

static Texts *paths_of(DirectoryIndex *index, const char *key)
{
    uint32_t id = intern(&index->keys, 0, key);

    VECTOR_EXTEND(&index->paths, id);
    return &index->paths.items[id - 1];
}

static void add_file(DirectoryIndex *index, const char *path, bool was_named)
{
    _cleanup_(binary_freep) Binary *file = NULL;

    if (binary_open(path, &file) < 0)
        return;

    /* To hash every object file of a build tree would take long. */
    if (file->build_id_size > 0 || was_named) {
        Texts *paths = paths_of(index, binary_identity(file));
        VECTOR_PUSH(paths, must_strdup(path));
    }
    if (file->build_id_size == 0) {
        Texts *paths = paths_of(index, basename(path));
        VECTOR_PUSH(paths, must_strdup(path));
    }
}

static void index_root(DirectoryIndex *index, char *root)
{
    FTS *walk =
        fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(index, entry->fts_path, entry->fts_level == FTS_ROOTLEVEL);
    if (walk)
        fts_close(walk);
}

void directory_index_find(DirectoryIndex *index, const char *key, Texts *paths)
{
    if (!TAKE_VALUE(index->is_indexed, true))
        VECTOR_FOREACH(root, &index->roots)
            index_root(index, *root);

    const Texts *found = paths_of(index, key);
    VECTOR_FOREACH(path, found)
        VECTOR_PUSH(paths, must_strdup(*path));
}
