#include "client/debuginfo/directory-index.h"

#include <fts.h>

#include "client/debuginfo/elf-file.h"

void shelf_done(Shelf *shelf)
{
    texts_free(&shelf->roots);
    interner_free(&shelf->keys);
    VECTOR_FOREACH(paths, &shelf->paths)
        texts_free(paths);
    vector_free(&shelf->paths);
}

static Texts *paths_of(Shelf *shelf, const char *key)
{
    uint32_t id = intern(&shelf->keys, 0, key);

    VECTOR_EXTEND(&shelf->paths, id);
    return &shelf->paths.items[id - 1];
}

static void add_file(Shelf *shelf, const char *path, bool was_named)
{
    _cleanup_(elf_file_freep) ElfFile *file = elf_file_open(path);

    if (!file)
        return;

    /* To hash every object file of a build tree would take long. */
    _cleanup_free_ char *identity = file->build_id || was_named ? elf_file_identity(file) : NULL;
    if (identity) {
        Texts *paths = paths_of(shelf, identity);
        VECTOR_PUSH(paths, must_strdup(path));
    }
    if (!file->build_id) {
        Texts *paths = paths_of(shelf, basename(path));
        VECTOR_PUSH(paths, must_strdup(path));
    }
}

static void index_root(Shelf *shelf, char *root)
{
    FTS *walk =
        fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(shelf, entry->fts_path, entry->fts_level == FTS_ROOTLEVEL);
    if (walk)
        fts_close(walk);
}

void shelf_find(Shelf *shelf, const char *key, Texts *paths)
{
    if (!TAKE_VALUE(shelf->is_indexed, true))
        VECTOR_FOREACH(root, &shelf->roots)
            index_root(shelf, *root);

    const Texts *found = paths_of(shelf, key);
    VECTOR_FOREACH(path, found)
        VECTOR_PUSH(paths, must_strdup(*path));
}
