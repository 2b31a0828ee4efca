/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the sampler gives up, step by step, rather than lose samples: first the outer part of each
 * stack, and then all but one of every few samples. That one weighs so many times as much.
 * The kernel goes on as before, so this does nothing for a sampler that gets no CPU. */
#pragma once

#include "common/base/macro.h"

typedef struct Backpressure {
    uint32_t stack_bytes; /* at most */
    uint32_t stride;
} Backpressure;

/* FULLNESS is the recorder's backlog, in percent of the room for it. FULL_ROUNDS is how many rounds
 * in a row have found a ring nearly full, which tells that our own copying is behind. That only
 * shortens stacks. */
Backpressure backpressure_choose(unsigned fullness, unsigned full_rounds);

/* What has been written to the recorder's pipe since the recorder last read from it. */
typedef struct PipeBacklog {
    uint64_t bytes;
    uint64_t since; /* when the first of them was written */
} PipeBacklog;

/* Call before each write, with its size. HAS_READ tells whether the recorder has read since the
 * last call. */
void pipe_backlog_update(PipeBacklog *backlog, bool has_read, uint64_t bytes, uint64_t now);

/* In percent of the pipe. It is zero until the recorder has had time to read. */
unsigned pipe_backlog_fullness(const PipeBacklog *backlog, uint64_t now);
