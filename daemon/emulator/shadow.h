/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shadow memory: a process's memory as one emulation sees it. Bytes are read from the process on
 * first use, and writes change only the shadow. Each byte is either known or unknown; one that
 * cannot be read is unknown. */
#pragma once

#include <sys/types.h>

#include "common/base/map.h"
#include "common/base/vector.h"

#define SHADOW_ACCESS_MAX 64

typedef struct Chunk Chunk;

/* How to read a process: through its /proc/PID/mem, or if `fd` is negative by a thread's id. */
typedef struct ProcessMemory {
    int fd;
    pid_t tid;
} ProcessMemory;

int process_memory_read(ProcessMemory memory, uint64_t address, void *out, size_t size);

/* A zeroed Shadow is ready for shadow_reset(). */
typedef struct Shadow {
    bool is_full; /* the emulation has touched too much memory, and a write may have been dropped */
    /* The thread has run on since its sample, so the process's data is unknown. Its code is not. */
    bool is_stale;

    /* Private. */
    ProcessMemory memory;
    Map by_address;
    VECTOR(Chunk *) chunks; /* only as many are in use as `by_address` has entries */
    Chunk *recent[2];
} Shadow;

/* Drops all that was read or written, and shadows MEMORY from now on. */
void shadow_reset(Shadow *shadow, ProcessMemory memory);
void shadow_done(Shadow *shadow);

/* SIZE is at most SHADOW_ACCESS_MAX. Returns a bit for each byte that is known. */
uint64_t shadow_read(Shadow *shadow, uint64_t address, void *out, size_t size);
uint64_t shadow_read_code(Shadow *shadow, uint64_t address, void *out, size_t size);
void shadow_write(Shadow *shadow, uint64_t address, const void *data, size_t size, uint64_t known);

/* Returns a mask of the lowest N bits, for N up to 64. */
static inline uint64_t low_bits(size_t n)
{
    return n >= 64 ? UINT64_MAX : (UINT64_C(1) << n) - 1;
}
