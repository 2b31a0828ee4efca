#include "daemon/recorder/backlog.h"

#include <unistd.h>

/* Past this we stop reading. The tracer's rings then fill, and it counts what they drop. */
#define BYTES_MAX (64 * MIB)
#define READ_BYTES MIB

void backlog_done(TraceBacklog *backlog)
{
    vector_free(&backlog->bytes);
    vector_free(&backlog->waiting);
}

static int compare_newest_first(const void *left, const void *right)
{
    return COMPARE(((const WaitingTrace *)right)->time, ((const WaitingTrace *)left)->time);
}

static void drop_released(TraceBacklog *backlog)
{
    size_t first = backlog->parsed;

    VECTOR_FOREACH(trace, &backlog->waiting)
        first = MIN(first, trace->position);
    if (first == 0)
        return;

    VECTOR_FOREACH(trace, &backlog->waiting)
        trace->position -= first;
    backlog->parsed -= first;
    backlog->bytes.n -= first;
    memmove(backlog->bytes.items, backlog->bytes.items + first, backlog->bytes.n);
}

void backlog_read(TraceBacklog *backlog, int fd)
{
    Buffer *bytes = &backlog->bytes;
    CleanView view;

    drop_released(backlog);
    VECTOR_RESERVE(bytes, READ_BYTES);
    ssize_t n = bytes->n < BYTES_MAX ? read(fd, bytes->items + bytes->n, READ_BYTES) : 0;
    if (n <= 0)
        return;

    bytes->n += n;
    for (int size; (size = clean_record_parse(bytes->items + backlog->parsed,
                                              bytes->n - backlog->parsed, &view)) > 0;
         backlog->parsed += size)
        if (view.record.type == CLEAN_TRACE)
            VECTOR_PUSH(&backlog->waiting, { view.record.time, backlog->parsed, size });
    VECTOR_SORT(&backlog->waiting, compare_newest_first);
}

void backlog_release(TraceBacklog *backlog, uint64_t time, Buffer *out)
{
    while (backlog->waiting.n > 0 && backlog->waiting.items[backlog->waiting.n - 1].time <= time) {
        const WaitingTrace *trace = &backlog->waiting.items[--backlog->waiting.n];

        buffer_append(out, backlog->bytes.items + trace->position, trace->size);
    }
}
