/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/bpf-ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

int bpf_ring_map(BpfRing *ring, int fd, uint64_t size)
{
    size_t page = (size_t)getpagesize();

    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (consumer == MAP_FAILED)
        return negative_errno();

    void *producer = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (producer == MAP_FAILED) {
        int r = negative_errno();
        munmap(consumer, page);
        return r;
    }

    *ring = (BpfRing){ size, consumer, producer, .data = (const uint8_t *)producer + page };
    ring->position = *ring->consumer;
    return 0;
}

void bpf_ring_unmap(BpfRing *ring)
{
    size_t page = (size_t)getpagesize();

    if (ring->size > 0) {
        munmap(ring->consumer, page);
        munmap((void *)ring->producer, page + 2 * ring->size);
    }
    *ring = (BpfRing){};
}

uint64_t bpf_ring_unread_bytes(const BpfRing *ring)
{
    return ring->size > 0 ? __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE) - ring->position : 0;
}

const void *bpf_ring_peek(BpfRing *ring, size_t *ret_size)
{
    /* More than a ring holds is unread only if its position was set wrongly. */
    while (bpf_ring_unread_bytes(ring) - 1 < ring->size) {
        const uint8_t *header = ring->data + (ring->position & (ring->size - 1));
        uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        size_t size = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);

        if (word & BPF_RINGBUF_BUSY_BIT)
            break;

        ring->next_position = ring->position + BPF_RINGBUF_HDR_SZ + (size + 7) / 8 * 8;
        if (!(word & BPF_RINGBUF_DISCARD_BIT)) {
            *ret_size = size;
            return header + BPF_RINGBUF_HDR_SZ;
        }
        bpf_ring_advance(ring);
    }
    return NULL;
}

void bpf_ring_advance(BpfRing *ring)
{
    ring->position = ring->next_position;
}

void bpf_ring_release(BpfRing *ring)
{
    if (ring->size > 0)
        __atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
