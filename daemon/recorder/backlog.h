/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A queue of emulated branch stacks. The emulator's records arrive ahead of the sampler's, which
 * say what was mapped at the time. So they wait here until the sampler's stream has caught up with
 * them. */
#pragma once

#include "common/stream/records.h"

typedef struct QueuedBranchStack {
    uint64_t time;
    size_t position, size; /* in `bytes` */
} QueuedBranchStack;

/* A zeroed backlog is empty. */
typedef struct BranchStackBacklog {
    Buffer bytes;
    size_t parsed;
    VECTOR(QueuedBranchStack) waiting; /* the newest first */
} BranchStackBacklog;

void backlog_done(BranchStackBacklog *backlog);

/* Reads the records that are available from FD, without blocking. */
void backlog_read(BranchStackBacklog *backlog, int fd);

/* Moves the branch stacks up to TIME to OUT, in order of time. */
void backlog_release(BranchStackBacklog *backlog, uint64_t time, Buffer *out);
