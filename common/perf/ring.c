/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/perf/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/alloc.h"

int ring_map(Ring *ring, int fd, uint64_t size)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

    void *mapping = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return negative_errno();

    *ring = (Ring){ .page = mapping, .data = (uint8_t *)mapping + page_size, .size = size };
    return 0;
}

static uint64_t load_head(Ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

    ring->fullest = MAX(ring->fullest, head - ring->released);
    return head;
}

void ring_snapshot(Ring *ring)
{
    ring->head = load_head(ring);
}

const struct perf_event_header *ring_peek(Ring *ring)
{
    if (ring->tail == ring->head)
        return NULL;

    /* Records are aligned to 8 bytes, so a header never wraps. */
    uint64_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    if (record->size <= before_end)
        return record;

    if (!ring->unwrapped)
        ring->unwrapped = must_calloc(UINT16_MAX, 1);
    memcpy(mempcpy(ring->unwrapped, record, before_end), ring->data, record->size - before_end);
    return ring->unwrapped;
}

void ring_advance(Ring *ring, const struct perf_event_header *record)
{
    ring->tail += record->size;
}

void ring_release(Ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);

    /* The kernel went on filling the ring against the old tail while we read. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    load_head(ring);
    ring->released = ring->tail;
}

void ring_discard(Ring *ring)
{
    ring->tail = ring->head = load_head(ring);
    ring_release(ring);
}

uint64_t ring_take_fullest(Ring *ring)
{
    load_head(ring);
    return TAKE_VALUE(ring->fullest, 0);
}
