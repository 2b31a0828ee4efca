/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Backpressure is what the sampler gives up, step by step, rather than lose samples: first the
 * outer part of each stack, and then all but one of every `stride` samples. The sample that is kept
 * carries the weight of them all. The kernel goes on writing as before, so this does not help a
 * sampler that gets no CPU. */
#pragma once

#include "common/base/macro.h"

typedef struct Backpressure {
    uint32_t stack_bytes; /* the most that is kept of each stack */
    uint32_t stride;
} Backpressure;

/* FULLNESS is the recorder's backlog, in percent of the room for it. FULL_ROUNDS is how many
 * consecutive rounds of reading have found a ring nearly full, which shows that our own copying is
 * behind. FULL_ROUNDS only shortens stacks, and never thins samples. */
Backpressure backpressure_choose(unsigned fullness, unsigned full_rounds);

/* What has been written to the recorder's pipe since the recorder last read from it. */
typedef struct PipeBacklog {
    uint64_t bytes;
    uint64_t since; /* when the first of those bytes was written */
} PipeBacklog;

/* Call this before each write, with the write's size in BYTES. HAS_READ tells whether the recorder
 * has read since the last call. */
void pipe_backlog_update(PipeBacklog *backlog, bool has_read, uint64_t bytes, uint64_t now);

/* Returns the backlog in percent of the pipe's capacity. It is zero until the recorder has had time
 * to read. */
unsigned pipe_backlog_fullness(const PipeBacklog *backlog, uint64_t now);
