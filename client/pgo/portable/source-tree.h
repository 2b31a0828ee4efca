/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the files of a source tree by the ends of their paths. The debug info of a packager's build
 * has paths that were remapped, or are relative to a build directory that is gone. */
#pragma once

#include "common/base/error.h"
#include "common/base/intern.h"

typedef struct SourceTree {
    char *root; /* absolute, without links */

    /* Private. */
    bool is_indexed;
    Interner names;
    VECTOR(Texts) paths; /* by file name */
} SourceTree;

int source_tree_open(SourceTree *tree, const char *directory, Error *error);
void source_tree_done(SourceTree *tree);

/* Returns the rest of the absolute PATH if that is below the root, and otherwise NULL. */
const char *source_tree_relative(const SourceTree *tree, const char *path);

/* Returns the path, relative to the root, of the file that has most of its last components in
 * common with PATH. Returns NULL if no file has PATH's name. The first call walks the tree. */
const char *source_tree_find(SourceTree *tree, const char *path);
