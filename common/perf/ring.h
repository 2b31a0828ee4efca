/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one of the kernel's perf ring buffers. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/macro.h"

/* More than an MMAP2 with the longest path, and the LOST record ahead of it. */
#define SIDEBAND_RECORD_MAX (8 * KIB)

typedef struct Ring {
    struct perf_event_mmap_page *page;
    const uint8_t *data;
    uint64_t size;
    uint64_t head;     /* as of the last snapshot */
    uint64_t tail;     /* read up to here */
    uint64_t released; /* the tail that the kernel knows */
    uint64_t fullest;  /* since ring_take_fullest() */
    void *unwrapped;
} Ring;

/* SIZE is a power of two, and at least a page. */
int ring_map(Ring *ring, int fd, uint64_t size);

/* Makes visible what the kernel has written so far. */
void ring_snapshot(Ring *ring);

/* The next record in one piece, or NULL. It stays valid until the ring is advanced. */
const struct perf_event_header *ring_peek(Ring *ring);
void ring_advance(Ring *ring, const struct perf_event_header *record);

/* Gives the kernel back the room of all that was read. */
void ring_release(Ring *ring);

/* Empties it, unread. */
void ring_discard(Ring *ring);

/* The most bytes that the kernel may have found in the ring since the last call. */
uint64_t ring_take_fullest(Ring *ring);
