/* A tracer's records come ahead of the sampler's, which say what was mapped at the time. They wait
 * here until the sampler's stream has caught up with them. */
#pragma once

#include "common/stream/records.h"

typedef struct WaitingTrace {
    uint64_t time;
    size_t position, size; /* in `bytes` */
} WaitingTrace;

/* A zeroed one is empty. */
typedef struct TraceBacklog {
    Buffer bytes;
    size_t parsed;
    VECTOR(WaitingTrace) waiting; /* the newest first */
} TraceBacklog;

void backlog_done(TraceBacklog *backlog);

/* Takes what FD has, without blocking. */
void backlog_read(TraceBacklog *backlog, int fd);

/* Appends those up to TIME to OUT, in order. */
void backlog_release(TraceBacklog *backlog, uint64_t time, Buffer *out);
