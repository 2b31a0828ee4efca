/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ELF files below the directories that the user has named, by build-id and by file name. */
#pragma once

#include "common/base/intern.h"

/* A zeroed one is empty. */
typedef struct DirectoryIndex {
    Texts roots; /* each may also be a file */

    /* Private. */
    bool is_indexed;
    Interner keys;
    VECTOR(Texts) paths; /* by key */
} DirectoryIndex;

void directory_index_done(DirectoryIndex *index);

/* Appends the paths of those with this identity or this name. */
void directory_index_find(DirectoryIndex *index, const char *key, Texts *paths);
