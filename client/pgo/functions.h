/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds, for each scope of a unit, the name and the base line under which the compiler will look
 * for its counts. */
#pragma once

#include "client/pgo/producer.h"
#include "client/pgo/source-profile.h"

typedef struct ScopeFunction {
    SourceFunction source; /* `name` is NULL for a function that cannot be described */
    uint32_t root;         /* the scope of the function that has its code */

    /* GCC may split a function's body off, as f.part.0. For such a function this is the symbol. */
    const char *part;
    /* The scope is such a part, inlined back into the rest of its function. */
    bool is_rejoined;
} ScopeFunction;

typedef struct UnitFunctions {
    VECTOR(ScopeFunction) scopes; /* in the order of the unit's scopes */

    /* Private. */
    Interner texts;
    Map scope_by_origin;
} UnitFunctions;

/* UNIT's scopes must have been read. */
void unit_functions_init(UnitFunctions *functions, DebugFiles *files, Unit *unit,
                         Producer producer);
void unit_functions_done(UnitFunctions *functions);

/* Returns the address at which a function that is not inlined is entered. */
uint64_t scope_entry(Scope *scope);

/* Returns SYMBOL without the suffixes of clones, such as ".isra.0". The caller frees the string. */
char *original_name(const char *symbol);
bool is_part_name(const char *symbol);
