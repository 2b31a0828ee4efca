/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the sampler's stream to the recorder: records through a pipe, and copies of stacks through
 * shared memory, the arena (daemon/shared/arena.h). Each wake-up costs both sides far more than a
 * sample does, so records go in batches. */
#pragma once

#include "common/base/thread-pool.h"
#include "common/base/vector.h"
#include "daemon/sampler/backpressure.h"
#include "daemon/shared/arena.h"

typedef struct StackMove {
    void *to;
    const void *from;
    size_t size;
} StackMove;

typedef struct StreamWriter {
    Buffer *out;
    uint64_t stack_bytes; /* since the last flush */
    unsigned fullness;    /* the recorder's backlog, in percent of the room for it */

    /* Private. */
    Arena *arena;
    ThreadPool *pool;
    VECTOR(StackMove) moves;
    uint64_t bytes_to_move;
    uint32_t chunk, used;
    uint32_t chunks_touched, chunks_needed; /* chunks used ever, and since the last trim */
    PipeBacklog pipe;
    int failure;
} StreamWriter;

int stream_writer_init(StreamWriter *writer, Buffer *out, unsigned n_threads);

/* Puts a stack in the arena, and returns its position there, or zero after a failure. Unless
 * IS_TRANSIENT, the copy is deferred until stream_writer_copy_stacks(). Blocks while the arena is
 * full. */
uint32_t stream_writer_put_stack(StreamWriter *writer, const void *stack, size_t size,
                                 bool is_transient);
void stream_writer_copy_stacks(StreamWriter *writer);

/* Blocks while the pipe is full, and fails once the recorder is gone. */
int stream_writer_flush(StreamWriter *writer);

/* Returns to the kernel the arena's memory that has not been needed since the last call. */
void stream_writer_trim(StreamWriter *writer);
