/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An emulator's records come ahead of the sampler's, which say what was mapped at the time. They
 * wait here until the sampler's stream has caught up with them. */
#pragma once

#include "common/stream/records.h"

typedef struct QueuedBranchStack {
    uint64_t time;
    size_t position, size; /* in `bytes` */
} QueuedBranchStack;

/* A zeroed one is empty. */
typedef struct BranchStackBacklog {
    Buffer bytes;
    size_t parsed;
    VECTOR(QueuedBranchStack) waiting; /* the newest first */
} BranchStackBacklog;

void backlog_done(BranchStackBacklog *backlog);

/* Takes what FD has, without blocking. */
void backlog_read(BranchStackBacklog *backlog, int fd);

/* Appends those up to TIME to OUT, in order. */
void backlog_release(BranchStackBacklog *backlog, uint64_t time, Buffer *out);
