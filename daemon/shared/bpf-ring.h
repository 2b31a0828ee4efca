/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one of the kernel's BPF ring buffers. Unlike with libbpf's reader, a record stays in place
 * until it is released, so several can be merged with other records and copied together. */
#pragma once

#include "common/base/macro.h"

/* A zeroed BpfRing is not mapped, and reads as empty. */
typedef struct BpfRing {
    uint64_t size;

    /* Private. */
    uint64_t *consumer;
    const uint64_t *producer;
    const uint8_t *data; /* mapped twice in a row, so no record wraps */
    uint64_t position, next_position;
} BpfRing;

int bpf_ring_map(BpfRing *ring, int fd, uint64_t size);
void bpf_ring_unmap(BpfRing *ring);

/* Returns the next record, or NULL if there is none or it is still being written. */
const void *bpf_ring_peek(BpfRing *ring, size_t *ret_size);
void bpf_ring_advance(BpfRing *ring);

/* Lets the kernel reuse the space of all records that have been read. */
void bpf_ring_release(BpfRing *ring);

/* The count includes records that are still being written. */
uint64_t bpf_ring_unread_bytes(const BpfRing *ring);
