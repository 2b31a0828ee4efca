/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/stream-writer.h"

#include <poll.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/stream/records.h"
#include "daemon/shared/control.h"

/* One thread copies this in less time than it takes to wake others. */
#define POOL_BYTES_MIN (2 * MIB)
#define CHUNKS_KEPT 24
#define ALIGNMENT 64

int stream_writer_init(StreamWriter *writer, Buffer *out, unsigned n_threads)
{
    *writer = (StreamWriter){ .out = out, .pool = thread_pool_new(n_threads), .chunks_touched = 1 };

    int r = arena_map(FD_ARENA, &writer->arena);
    if (r == 0)
        writer->arena->is_in_use[0] = true;
    return r;
}

static void move_stack(size_t index, void *moves)
{
    const StackMove *move = (const StackMove *)moves + index;

    memcpy(move->to, move->from, move->size);
}

void stream_writer_copy_stacks(StreamWriter *writer)
{
    size_t n = TAKE_VALUE(writer->moves.n, 0);

    if (TAKE_VALUE(writer->bytes_to_move, 0) >= POOL_BYTES_MIN)
        thread_pool_run(writer->pool, n, move_stack, writer->moves.items);
    else
        for (size_t i = 0; i < n; i++)
            move_stack(i, writer->moves.items);
}

static void update_pipe_backlog(StreamWriter *writer, uint64_t bytes)
{
    pipe_backlog_update(&writer->pipe, atomic_exchange(&writer->arena->has_read, false), bytes,
                        monotonic_nsec());
}

/* Updates `fullness`, and returns the first chunk that is free, or ARENA_CHUNKS. */
static uint32_t survey(StreamWriter *writer)
{
    uint32_t first = ARENA_CHUNKS, n_free = ARENA_CHUNKS - writer->chunks_touched;

    for (uint32_t i = writer->chunks_touched; i-- > 0;)
        if (!writer->arena->is_in_use[i]) {
            first = i;
            n_free++;
        }

    update_pipe_backlog(writer, 0);
    unsigned of_pipe = pipe_backlog_fullness(&writer->pipe, monotonic_nsec());
    unsigned of_queue = writer->arena->backlog_percent;
    writer->fullness = MAX(100 - 100 * n_free / ARENA_CHUNKS, MAX(of_pipe, of_queue));
    return MIN(first, writer->chunks_touched);
}

int stream_writer_flush(StreamWriter *writer)
{
    stream_writer_copy_stacks(writer);
    writer->stack_bytes = 0;
    update_pipe_backlog(writer, writer->out->n);
    writer->failure = writer->failure ?: write_all(FD_STREAM, writer->out->items, writer->out->n);
    writer->out->n = 0;
    survey(writer);
    return writer->failure;
}

static void take_next_chunk(StreamWriter *writer)
{
    StreamRecord release = { .type = STREAM_RELEASE };
    uint32_t next = 0;

    release.chunk = writer->chunk;
    stream_record_append(writer->out, &release);
    while ((next = survey(writer)) == ARENA_CHUNKS && stream_writer_flush(writer) == 0)
        if (poll(&(struct pollfd){ .fd = FD_STREAM }, 1, 1) > 0)
            writer->failure = -EPIPE;
    if (writer->failure < 0)
        return;

    writer->arena->is_in_use[writer->chunk = next] = true;
    writer->used = 0;
    writer->chunks_touched = MAX(writer->chunks_touched, next + 1);
    writer->chunks_needed = MAX(writer->chunks_needed, next + 1);
}

uint32_t stream_writer_put_stack(StreamWriter *writer, const void *stack, size_t size,
                                 bool is_transient)
{
    if (writer->failure == 0 && writer->used + size > ARENA_CHUNK_BYTES)
        take_next_chunk(writer);
    if (writer->failure < 0)
        return 0;

    uint8_t *place = writer->arena->chunks[writer->chunk] + writer->used;
    if (is_transient) {
        memcpy(place, stack, size);
    } else {
        VECTOR_PUSH(&writer->moves, { place, stack, size });
        writer->bytes_to_move += size;
    }
    writer->used += (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    writer->stack_bytes += size;
    return (uint32_t)(place - (uint8_t *)writer->arena);
}

void stream_writer_trim(StreamWriter *writer)
{
    uint32_t kept = MAX(2 * TAKE_VALUE(writer->chunks_needed, 0), CHUNKS_KEPT);

    while (writer->chunks_touched > kept && !writer->arena->is_in_use[writer->chunks_touched - 1])
        madvise(writer->arena->chunks[--writer->chunks_touched], ARENA_CHUNK_BYTES, MADV_REMOVE);
}
