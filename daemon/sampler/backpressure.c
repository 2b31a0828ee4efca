/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/backpressure.h"

#include <limits.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "daemon/shared/control.h"

/* A recorder that reads nothing for this long is stuck, as on a slow file system. */
#define STUCK_NSEC (100 * NSEC_PER_MSEC)
/* Writes leave some of a pipe's pages part empty. */
#define PIPE_ROOM_BYTES (STREAM_PIPE_BYTES / 3 * 2)

/* Half of the room is for a recorder that is only held up, as by reading a large binary. */
static const struct {
    unsigned fullness, full_rounds;
    Backpressure backpressure;
} steps[] = {
    { 0, 0, { LIMIT_STACK_BYTES, 1 } }, { 50, 4, { 16 * KIB, 1 } },
    { 60, 6, { 8 * KIB, 1 } },          { 70, UINT_MAX, { 8 * KIB, 2 } },
    { 80, UINT_MAX, { 8 * KIB, 8 } },   { 90, UINT_MAX, { 8 * KIB, 64 } },
};

Backpressure backpressure_choose(unsigned fullness, unsigned full_rounds)
{
    size_t i = 0;

    while (i + 1 < ELEMENTSOF(steps) &&
           (fullness >= steps[i + 1].fullness || full_rounds >= steps[i + 1].full_rounds))
        i++;
    return steps[i].backpressure;
}

void pipe_backlog_update(PipeBacklog *backlog, bool has_read, uint64_t bytes, uint64_t now)
{
    if (has_read || backlog->bytes == 0)
        *backlog = (PipeBacklog){ .since = now };
    backlog->bytes += bytes;
}

unsigned pipe_backlog_fullness(const PipeBacklog *backlog, uint64_t now)
{
    if (now - backlog->since < STUCK_NSEC)
        return 0;
    return (unsigned)MIN(100 * backlog->bytes / PIPE_ROOM_BYTES, 100);
}
