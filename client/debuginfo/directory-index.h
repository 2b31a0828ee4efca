/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Indexes the ELF files below the directories that the user has named, as with --debug-dir. A file
 * is found by its identity (its build-id, or a hash of its contents), or if it has no build-id by
 * its file name. */
#pragma once

#include "common/base/intern.h"

/* A zeroed DirectoryIndex is empty. */
typedef struct DirectoryIndex {
    Texts roots; /* directories, or single files */

    /* Private. */
    bool is_indexed;
    Interner keys;
    VECTOR(Texts) paths; /* by key */
} DirectoryIndex;

void directory_index_done(DirectoryIndex *index);

/* Appends to PATHS the files whose identity or file name is KEY. The first call builds the
 * index. */
void directory_index_find(DirectoryIndex *index, const char *key, Texts *paths);
