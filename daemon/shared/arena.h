/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Memory that a sampler and its recorder share, for the copies of stacks. They are nearly all of
 * the stream, and the pipe would copy each of them three more times.
 *
 * The sampler fills one chunk after another, and ends each with a STREAM_RELEASE in the stream. The
 * recorder frees the chunk when it comes to that. The lowest free chunk is always the next, so the
 * arena takes only as much memory as the recorder is behind.
 *
 * The recorder can write anything here. All that the sampler reads is whether to wait for it. */
#pragma once

#include <stdatomic.h>

#include "common/base/macro.h"

#define ARENA_CHUNKS 512
#define ARENA_CHUNK_BYTES (256 * KIB)

typedef struct Arena {
    union {
        struct {
            atomic_uchar is_in_use[ARENA_CHUNKS];
            atomic_uchar backlog_percent; /* of what the recorder will hold of the stream itself */
            atomic_bool has_read;         /* any of the stream, since the sampler last looked */
        };
        uint8_t header[64 * KIB]; /* the largest page */
    };
    uint8_t chunks[ARENA_CHUNKS][ARENA_CHUNK_BYTES];
} Arena;

/* Returns a descriptor. The size is sealed, or one side could make the other fault. */
int arena_create(void);
int arena_map(int fd, Arena **ret);

/* The memory that it takes now. */
uint64_t arena_bytes(int fd);
