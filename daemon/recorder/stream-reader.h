/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread that reads the sampler's stream and opens each binary as soon as it is mapped. A test
 * program can be gone within milliseconds, so this must not wait behind unwinding or the disk. */
#pragma once

#include <sys/queue.h>

#include "common/unwind/mapped-file.h"
#include "daemon/shared/arena.h"
#include "daemon/shared/control.h"

typedef struct RecordBatch {
    Buffer records;             /* whole records only */
    VECTOR(MappedFile *) files; /* one for each STREAM_MMAP, in order */
    STAILQ_ENTRY(RecordBatch) link;
} RecordBatch;

void batch_free(RecordBatch *batch);
DEFINE_CLEANUP(RecordBatch *, batch_free)

typedef struct StreamReader StreamReader;

/* Starts the thread, which runs until the stream or the process ends. */
int stream_reader_start(const RecorderJob *job, Arena *arena, StreamReader **ret);

/* Call this only after stream_reader_next() has returned 0. */
void stream_reader_free(StreamReader *reader);

/* Returns 1 with a batch, 0 at the end of the stream, or -ETIMEDOUT at DEADLINE_NSEC. */
int stream_reader_next(StreamReader *reader, uint64_t deadline_nsec, RecordBatch **ret);
