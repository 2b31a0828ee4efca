/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/runtime/reader.h"

#include <unistd.h>

#include "common/base/macro.h"

static bool read_task(const RuntimeWalk *walk, void *to, size_t size, uint64_t address)
{
    if (size == 0 || pread(walk->memory_fd, to, size, (off_t)address) == (ssize_t)size)
        return true;
    memset(to, 0, size);
    return false;
}

static long read_task_string(const RuntimeWalk *walk, void *to, size_t size, uint64_t address)
{
    ssize_t n = pread(walk->memory_fd, to, size - 1, (off_t)address);

    return n <= 0 ? -1 : (long)strnlen(to, (size_t)n) + 1;
}

static void repeat(uint32_t n, long (*callback)(__u32, RuntimeWalk **), RuntimeWalk **context)
{
    for (uint32_t i = 0; i < n && callback(i, context) == 0; i++)
        continue;
}

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return MIN(value, limit);
}

#define WALK_FUNCTION static
#include "daemon/shared/runtime/any.h"

size_t runtime_read(RuntimeWalk *walk)
{
    return walk_runtime(walk);
}
