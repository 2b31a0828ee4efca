/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A hash table from 64-bit keys to non-zero 64-bit values or pointers. A zeroed Map is empty. */
#pragma once

#include "common/base/macro.h"

typedef struct MapEntry {
    uint64_t key;
    uint64_t value; /* zero if the slot is free */
} MapEntry;

typedef struct Map {
    MapEntry *entries;
    size_t n, capacity;
} Map;

void map_free(Map *map);
/* Removes all entries, but keeps the table's memory. */
void map_clear(Map *map);

/* Returns zero for a key that is absent. */
uint64_t map_get(const Map *map, uint64_t key);
void map_put(Map *map, uint64_t key, uint64_t value);
void map_remove(Map *map, uint64_t key);

/* For a map of sums. */
static inline void map_add(Map *map, uint64_t key, uint64_t amount)
{
    if (amount > 0)
        map_put(map, key, map_get(map, key) + amount);
}

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
    return high * (UINT64_C(1) << 32) + low;
}

static inline void *map_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value;
}

static inline void *map_get_pointer(const Map *map, uint64_t key)
{
    return map_pointer(map_get(map, key));
}

static inline void map_put_pointer(Map *map, uint64_t key, void *value)
{
    map_put(map, key, (uintptr_t)value);
}

/* Returns the first entry in use after ENTRY, or NULL. A NULL ENTRY starts from the beginning. */
MapEntry *map_next(const Map *map, MapEntry *entry);

/* The loop's body must not add or remove keys. */
#define MAP_FOREACH(entry, map)                                                                    \
    for (MapEntry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
