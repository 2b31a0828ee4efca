/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where the lines of a source file are in a later version of it. It is a diff that also
 * follows code that has moved. */
#pragma once

#include "client/pgo/portable/code-lines.h"

typedef struct LineMatch {
    uint32_t line; /* zero if it is gone */
    bool is_same;  /* otherwise it was edited, and is known only by its neighbours */
} LineMatch;

typedef struct LineMap {
    size_t n_same; /* how many lines of code both versions have */

    /* Private. */
    const CodeLines *old;
    const SourceCode *new;
    struct LinePair *pairs; /* for each old line */
    bool *is_taken;         /* for each new line */
} LineMap;

/* OLD and NEW must outlive the map. */
void line_map_init(LineMap *map, const CodeLines *old, const SourceCode *new);
void line_map_done(LineMap *map);

/* A line without code keeps its distance from the code before it. */
LineMatch line_map_find(const LineMap *map, uint32_t line);

/* Like line_map_find(), for the LINE that declares the function with this linkage NAME. An edited
 * line is accepted only if it still has that name. */
LineMatch line_map_find_declaration(const LineMap *map, uint32_t line, const char *name);
