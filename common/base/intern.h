/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Interns strings: numbers distinct (scope, string) pairs from 1, in the order in which they are
 * first seen. A scope is any number that the caller chooses. A zeroed Interner is empty. */
#pragma once

#include "common/base/map.h"
#include "common/base/vector.h"

typedef struct InternEntry {
    uint64_t scope;
    char *text;
} InternEntry;

typedef struct Interner {
    Map by_hash;
    VECTOR(InternEntry) entries;
} Interner;

void interner_free(Interner *interner);

/* Returns the pair's id. A new pair's id is the number of pairs so far, itself included. */
uint32_t intern(Interner *interner, uint64_t scope, const char *text);

/* Returns the pair's id, or zero if it has none. */
uint32_t interner_find(const Interner *interner, uint64_t scope, const char *text);

static inline uint32_t interner_count(const Interner *interner)
{
    return (uint32_t)interner->entries.n;
}

/* The returned text is valid until the interner is freed. */
static inline const char *interner_text(const Interner *interner, uint32_t id)
{
    return interner->entries.items[id - 1].text;
}

static inline uint64_t interner_scope(const Interner *interner, uint32_t id)
{
    return interner->entries.items[id - 1].scope;
}
