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

/* Returns the pair's id, or else zero and the free key that it would get. */
static uint32_t find(const Interner *interner, uint64_t scope, const char *text, uint64_t *ret_key)
{
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), scope);

    /* Pairs whose hashes collide take the following keys. */
    for (uint32_t id; (id = (uint32_t)map_get(&interner->by_hash, hash)); hash++)
        if (interner_scope(interner, id) == scope && streq(interner_text(interner, id), text))
            return id;
    *ret_key = hash;
    return 0;
}

uint32_t interner_find(const Interner *interner, uint64_t scope, const char *text)
{
    return find(interner, scope, text, &(uint64_t){ 0 });
}

uint32_t intern(Interner *interner, uint64_t scope, const char *text)
{
    uint64_t hash = 0;

    uint32_t id = find(interner, scope, text, &hash);
    if (id)
        return id;

    VECTOR_PUSH(&interner->entries, { scope, must_strdup(text) });
    map_put(&interner->by_hash, hash, interner->entries.n);
    return interner_count(interner);
}
