/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/recorder/backlog.h"

#include <unistd.h>

/* Past this we stop reading. The emulator's rings then fill, and it counts what they drop. */
#define BYTES_MAX (64 * MIB)
#define READ_BYTES MIB

void backlog_done(BranchStackBacklog *backlog)
{
    vector_free(&backlog->bytes);
    vector_free(&backlog->waiting);
}

static int compare_newest_first(const void *left, const void *right)
{
    return COMPARE(((const QueuedBranchStack *)right)->time,
                   ((const QueuedBranchStack *)left)->time);
}

static void drop_released(BranchStackBacklog *backlog)
{
    size_t first = backlog->parsed;

    VECTOR_FOREACH(branch_stack, &backlog->waiting)
        first = MIN(first, branch_stack->position);
    if (first == 0)
        return;

    VECTOR_FOREACH(branch_stack, &backlog->waiting)
        branch_stack->position -= first;
    backlog->parsed -= first;
    backlog->bytes.n -= first;
    memmove(backlog->bytes.items, backlog->bytes.items + first, backlog->bytes.n);
}

void backlog_read(BranchStackBacklog *backlog, int fd)
{
    Buffer *bytes = &backlog->bytes;
    StreamView view;

    drop_released(backlog);
    VECTOR_RESERVE(bytes, READ_BYTES);
    ssize_t n = bytes->n < BYTES_MAX ? read(fd, bytes->items + bytes->n, READ_BYTES) : 0;
    if (n <= 0)
        return;

    bytes->n += n;
    for (int size; (size = stream_record_parse(bytes->items + backlog->parsed,
                                               bytes->n - backlog->parsed, &view)) > 0;
         backlog->parsed += size)
        if (view.record.type == STREAM_BRANCH_STACK)
            VECTOR_PUSH(&backlog->waiting, { view.record.time, backlog->parsed, size });
    VECTOR_SORT(&backlog->waiting, compare_newest_first);
}

void backlog_release(BranchStackBacklog *backlog, uint64_t time, Buffer *out)
{
    while (backlog->waiting.n > 0 && backlog->waiting.items[backlog->waiting.n - 1].time <= time) {
        const QueuedBranchStack *branch_stack = &backlog->waiting.items[--backlog->waiting.n];

        buffer_append(out, backlog->bytes.items + branch_stack->position, branch_stack->size);
    }
}
