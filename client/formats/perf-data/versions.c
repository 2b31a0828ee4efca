/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/versions.h"

/* Its inode is zero if there was none. */
static FileVersion *find_last(FileVersions *versions, const char *path, uint64_t inode)
{
    uint32_t id = intern(&versions->keys, inode, path);

    VECTOR_EXTEND(&versions->last, id);
    return &versions->last.items[id - 1];
}

static void keep_later(FileVersion *kept, FileVersion other)
{
    if (other.time >= kept->time)
        *kept = other;
}

void file_versions_add(FileVersions *versions, const char *path, const FileIdentity *mapped,
                       uint64_t time)
{
    FileVersion version = { mapped->inode, mapped->generation, time };

    if (version.inode == 0)
        return;
    keep_later(find_last(versions, path, 0), version);
    keep_later(find_last(versions, path, version.inode), version);
}

void file_versions_done(FileVersions *versions)
{
    interner_free(&versions->keys);
    vector_free(&versions->last);
}

bool file_versions_is_final(FileVersions *versions, const char *path, const FileIdentity *mapped,
                            uint64_t final_inode)
{
    FileVersion final = *find_last(versions, path, final_inode);

    if (final.inode == 0)
        final = *find_last(versions, path, 0);

    /* The records that perf makes up for running processes may lack the generation. */
    return final.inode == mapped->inode &&
           (final.generation == mapped->generation || !final.generation || !mapped->generation);
}
