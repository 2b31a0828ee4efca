/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The addresses of the sampled blocks that are live. Any thread or signal handler can use the set
 * at any time, and a test for an address that is not in it usually reads one byte. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define BUCKET_BITS 15
#define BUCKET_SLOTS 8
/* A bucket that was once full may have any address from then on. */
#define BUCKET_OVERFLOWED 0x80

/* A zeroed BlockSet is empty. */
typedef struct BlockSet {
    _Atomic uint8_t fill[1 << BUCKET_BITS];
    _Atomic uintptr_t slots[1 << BUCKET_BITS][BUCKET_SLOTS];
} BlockSet;

/* Blocks that are close together share a cache line of `fill`. No more than BUCKET_SLOTS of them
 * share a bucket, as each takes at least 16 bytes. */
static inline uint32_t bucket_of(uintptr_t address)
{
    uint64_t region = (address >> 13) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);

    return (uint32_t)(region ^ (address >> 7 & 63));
}

static inline bool bucket_replace(BlockSet *set, uint32_t bucket, uintptr_t from, uintptr_t to)
{
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        uintptr_t expected = from;

        if (set->slots[bucket][i] == from &&
            atomic_compare_exchange_strong(&set->slots[bucket][i], &expected, to))
            return true;
    }
    return false;
}

static inline void block_set_add(BlockSet *set, uintptr_t address)
{
    uint32_t bucket = bucket_of(address);

    if (bucket_replace(set, bucket, 0, address))
        set->fill[bucket]++;
    else
        set->fill[bucket] |= BUCKET_OVERFLOWED;
}

typedef enum BlockPresence {
    BLOCK_ABSENT,
    BLOCK_UNCERTAIN,
    BLOCK_PRESENT,
} BlockPresence;

/* Returns whether the address was in the set. */
static inline BlockPresence block_set_remove(BlockSet *set, uintptr_t address)
{
    uint32_t bucket = bucket_of(address);
    uint8_t fill = atomic_load_explicit(&set->fill[bucket], memory_order_relaxed);

    if (fill == 0)
        return BLOCK_ABSENT;
    if (!bucket_replace(set, bucket, address, 0))
        return fill & BUCKET_OVERFLOWED ? BLOCK_UNCERTAIN : BLOCK_ABSENT;

    set->fill[bucket]--;
    return BLOCK_PRESENT;
}
