/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/emulator/shadow.h"

#include <sys/uio.h>
#include <unistd.h>

#include "common/unwind/arch.h"

/* A read costs much the same up to this size. It divides a page, so it succeeds or fails whole. */
#define CHUNK_BYTES 1024
#define CHUNKS_MAX 256

struct Chunk {
    uint64_t address;
    bool was_read;
    uint64_t known[CHUNK_BYTES / 64];
    uint8_t bytes[CHUNK_BYTES];
};

int process_memory_read(ProcessMemory memory, uint64_t address, void *out, size_t size)
{
    struct iovec ours = { out, size }, theirs = { (void *)address, size };
    ssize_t n = memory.fd >= 0 ? pread(memory.fd, out, size, (off_t)address)
                               : process_vm_readv(memory.tid, &ours, 1, &theirs, 1, 0);

    if (n < 0)
        return negative_errno();
    return (size_t)n == size ? 0 : -EFAULT;
}

void shadow_reset(Shadow *shadow, ProcessMemory memory)
{
    shadow->memory = memory;
    shadow->is_full = shadow->is_stale = false;
    shadow->recent[0] = shadow->recent[1] = NULL;
    map_clear(&shadow->by_address);
}

void shadow_done(Shadow *shadow)
{
    VECTOR_FOREACH(chunk, &shadow->chunks)
        free(*chunk);
    vector_free(&shadow->chunks);
    map_free(&shadow->by_address);
}

static Chunk *load_chunk(Shadow *shadow, uint64_t address)
{
    size_t used = shadow->by_address.n;

    if (used == shadow->chunks.n)
        VECTOR_PUSH(&shadow->chunks, NEW(Chunk));

    Chunk *chunk = shadow->chunks.items[used];
    chunk->address = address;
    chunk->was_read = !is_kernel_address(address) && used < CHUNKS_MAX &&
                      process_memory_read(shadow->memory, address, chunk->bytes, CHUNK_BYTES) == 0;
    memset(chunk->known, chunk->was_read && !shadow->is_stale ? UINT8_MAX : 0, sizeof chunk->known);
    if (used < CHUNKS_MAX)
        map_put_pointer(&shadow->by_address, address, chunk);
    else
        shadow->is_full = true;
    return chunk;
}

/* Code and data take turns, so the last two are kept at hand. */
static Chunk *find_chunk(Shadow *shadow, uint64_t address)
{
    address -= address % CHUNK_BYTES;
    if (shadow->recent[0] && shadow->recent[0]->address == address)
        return shadow->recent[0];

    Chunk *chunk = shadow->recent[1];
    if (!chunk || chunk->address != address)
        chunk = map_get_pointer(&shadow->by_address, address) ?: load_chunk(shadow, address);
    shadow->recent[1] = TAKE_VALUE(shadow->recent[0], chunk);
    return chunk;
}

/* Reads and writes work in pieces that share a word of `known`. */

static uint64_t read_bytes(Shadow *shadow, uint64_t address, void *out, size_t size, bool is_code)
{
    uint64_t known = 0;

    for (size_t done = 0, n; done < size; done += n) {
        const Chunk *chunk = find_chunk(shadow, address + done);
        size_t at = (address + done) % CHUNK_BYTES;

        n = MIN(size - done, 64 - at % 64);
        memcpy((uint8_t *)out + done, chunk->bytes + at, n);
        if (is_code && shadow->is_stale && chunk->was_read)
            known |= low_bits(n) << done;
        else
            known |= (chunk->known[at / 64] >> at % 64 & low_bits(n)) << done;
    }
    return known;
}

uint64_t shadow_read(Shadow *shadow, uint64_t address, void *out, size_t size)
{
    return read_bytes(shadow, address, out, size, false);
}

uint64_t shadow_read_code(Shadow *shadow, uint64_t address, void *out, size_t size)
{
    return read_bytes(shadow, address, out, size, true);
}

void shadow_write(Shadow *shadow, uint64_t address, const void *data, size_t size, uint64_t known)
{
    for (size_t done = 0, n; done < size; done += n) {
        Chunk *chunk = find_chunk(shadow, address + done);
        size_t at = (address + done) % CHUNK_BYTES;

        n = MIN(size - done, 64 - at % 64);
        memcpy(chunk->bytes + at, (const uint8_t *)data + done, n);
        chunk->known[at / 64] &= ~(low_bits(n) << at % 64);
        chunk->known[at / 64] |= (known >> done & low_bits(n)) << at % 64;
    }
}
