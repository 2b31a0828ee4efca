/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From an address to its source line, and the calls that were inlined on the way there. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/macro.h"

#define INLINE_DEPTH_MAX 64

/* The texts last as long as the Scopes. */
typedef struct SourcePlace {
    /* As the linker would know it; NULL if it is not known. Where GCC leaves that out, as for a
     * static function in C++, it is like "space::outer::{lambda:12}::operator()". */
    const char *function;
    const char *defined_in; /* the file that defines a static function; NULL for any other */
    const char *file;       /* NULL if it is not known */
    uint32_t line;
} SourcePlace;

typedef struct Scopes Scopes;

Scopes *scopes_new(Dwarf *dwarf);
void scopes_free(Scopes *scopes);

/* The innermost comes first, and the function that the code is part of last. Returns how many there
 * are, which is zero for code without debug info. */
size_t scopes_find(Scopes *scopes, uint64_t address, SourcePlace ret[INLINE_DEPTH_MAX]);
