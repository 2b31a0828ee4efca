/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Maps an address to its source line and its chain of inlined calls, using DWARF. */
#pragma once

#include "client/debuginfo/units.h"

#define INLINE_DEPTH_MAX 64

/* A source line in one function. The strings are valid until scopes_free(). */
typedef struct SourcePlace {
    /* The linkage name, or NULL if it is not known. Where GCC omits that, as for a static function
     * in C++, the name is built from the enclosing scopes:
     * "space::outer::{lambda:12}::operator()". */
    const char *function;
    const char *defined_in; /* the file that defines a static function; NULL for any other */
    const char *file;       /* NULL if it is not known */
    uint32_t line;
    uint32_t start_line; /* of the function's declaration; zero if it is not known */
} SourcePlace;

typedef struct Scopes Scopes;

/* INDEX must outlive the result. */
Scopes *scopes_new(UnitIndex *index);
void scopes_free(Scopes *scopes);

/* Fills RET with the places at ADDRESS: the innermost inlined call first, and the containing
 * function last. Returns their number, which is zero for code without debug info. */
size_t scopes_find(Scopes *scopes, uint64_t address, SourcePlace ret[INLINE_DEPTH_MAX]);
