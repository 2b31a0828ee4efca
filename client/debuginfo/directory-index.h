/* The ELF files below the folders that the user has named, by build-id and by file name. */
#pragma once

#include "common/base/intern.h"

/* A zeroed one is empty. */
typedef struct Shelf {
    Texts roots; /* each may also be a file */

    /* Private. */
    bool is_indexed;
    Interner keys;
    VECTOR(Texts) paths; /* by key */
} Shelf;

void shelf_done(Shelf *shelf);

/* Appends the paths of those with this identity or this name. */
void shelf_find(Shelf *shelf, const char *key, Texts *paths);
