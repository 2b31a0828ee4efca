/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Open addressing with linear probing, at most three quarters full. */
#include "common/base/map.h"

#include <assert.h>

#include "common/base/alloc.h"

static size_t home_slot(const Map *map, uint64_t key)
{
    key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) & (map->capacity - 1);
}

static MapEntry *find_slot(const Map *map, uint64_t key)
{
    size_t i = home_slot(map, key);

    while (map->entries[i].value && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static void grow(Map *map)
{
    Map larger = { .n = map->n, .capacity = MAX(16, 2 * map->capacity) };

    larger.entries = must_calloc(larger.capacity, sizeof *larger.entries);
    MAP_FOREACH(entry, map)
        *find_slot(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

void map_free(Map *map)
{
    free(map->entries);
    *map = (Map){};
}

void map_clear(Map *map)
{
    if (TAKE_VALUE(map->n, 0) > 0)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
}

uint64_t map_get(const Map *map, uint64_t key)
{
    return map->n > 0 ? find_slot(map, key)->value : 0;
}

void map_put(Map *map, uint64_t key, uint64_t value)
{
    assert(value);
    if (4 * (map->n + 1) > 3 * map->capacity)
        grow(map);

    MapEntry *entry = find_slot(map, key);
    map->n += !entry->value;
    *entry = (MapEntry){ key, value };
}

void map_remove(Map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;

    /* Close the gap: move back each later entry whose probe would have to cross it. */
    size_t mask = map->capacity - 1, gap = find_slot(map, key) - map->entries;
    for (size_t i = (gap + 1) & mask; map->entries[i].value; i = (i + 1) & mask)
        if (((i - home_slot(map, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    map->entries[gap] = (MapEntry){};
    map->n--;
}

MapEntry *map_next(const Map *map, MapEntry *entry)
{
    for (size_t i = entry ? entry - map->entries + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].value)
            return &map->entries[i];
    return NULL;
}
