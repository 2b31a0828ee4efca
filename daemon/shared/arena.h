/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The arena: memory that a sampler and its recorder share, for the copies of stacks. Those are
 * nearly all of the stream's bytes, and the pipe would copy each of them three more times.
 *
 * The sampler fills one chunk after another, and ends each with a STREAM_RELEASE in the stream. The
 * recorder frees the chunk when it reaches that record. The sampler always takes the lowest free
 * chunk next, so the arena uses only as much memory as the recorder's backlog needs.
 *
 * The recorder can write anything here. The sampler uses what it reads only to decide whether to
 * wait for the recorder, and whether to shorten stacks and thin samples of this recording. */
#pragma once

#include <stdatomic.h>

#include "common/base/macro.h"

#define ARENA_CHUNKS 512
#define ARENA_CHUNK_BYTES (256 * KIB)

typedef struct Arena {
    union {
        struct {
            atomic_uchar is_in_use[ARENA_CHUNKS];
            atomic_uchar backlog_percent; /* how full the recorder's own queue of records is */
            /* The recorder has read from the pipe since the sampler last looked. */
            atomic_bool has_read;
        };
        uint8_t header[64 * KIB]; /* as large as the largest page size */
    };
    uint8_t chunks[ARENA_CHUNKS][ARENA_CHUNK_BYTES];
} Arena;

/* Creates an arena, and returns its descriptor. The size is sealed, or one side could make the
 * other fault. */
int arena_create(void);
int arena_map(int fd, Arena **ret);

/* Returns the memory that the arena takes at present. */
uint64_t arena_bytes(int fd);
