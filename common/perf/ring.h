/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one of the kernel's perf ring buffers. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/macro.h"

/* Larger than any sideband (non-sample) record: an MMAP2 with the longest path, and a LOST record
 * ahead of it. */
#define SIDEBAND_RECORD_MAX (8 * KIB)

typedef struct Ring {
    struct perf_event_mmap_page *page;
    const uint8_t *data;
    uint64_t size;
    uint64_t head;     /* as of the last snapshot */
    uint64_t tail;     /* the position up to which we have read */
    uint64_t released; /* the tail as it was last published to the kernel */
    uint64_t fullest;  /* the highest fill level since ring_take_fullest() */
    void *unwrapped;
} Ring;

/* SIZE is a power of two, and at least a page. */
int ring_map(Ring *ring, int fd, uint64_t size);

/* Makes visible what the kernel has written so far. */
void ring_snapshot(Ring *ring);

/* Returns the next record in contiguous memory, or NULL. It is valid until the ring is advanced. */
const struct perf_event_header *ring_peek(Ring *ring);
void ring_advance(Ring *ring, const struct perf_event_header *record);

/* Lets the kernel reuse the space of all records that have been read. */
void ring_release(Ring *ring);

/* Drops all records in the ring without reading them. */
void ring_discard(Ring *ring);

/* Returns the most bytes that the kernel may have found in the ring since the last call. */
uint64_t ring_take_fullest(Ring *ring);
