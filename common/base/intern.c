/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/intern.h"

#include <xxhash.h>

void interner_free(Interner *interner)
{
    VECTOR_FOREACH(entry, &interner->entries)
        free(entry->text);
    vector_free(&interner->entries);
    map_free(&interner->by_hash);
}

uint32_t intern(Interner *interner, uint64_t scope, const char *text)
{
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), scope);

    /* Pairs whose hashes collide take the following keys. */
    for (uint32_t id; (id = (uint32_t)map_get(&interner->by_hash, hash)); hash++)
        if (interner_scope(interner, id) == scope && streq(interner_text(interner, id), text))
            return id;

    VECTOR_PUSH(&interner->entries, { scope, must_strdup(text) });
    map_put(&interner->by_hash, hash, interner->entries.n);
    return interner_count(interner);
}
