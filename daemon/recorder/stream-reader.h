/* A thread that reads the sampler's stream and opens each binary the moment it is mapped. A test
 * program can be gone within milliseconds, so this must not wait behind unwinding or the disk. */
#pragma once

#include <sys/queue.h>

#include "common/unwind/mapped-file.h"
#include "daemon/shared/arena.h"
#include "daemon/shared/control.h"

typedef struct Batch {
    Buffer records;             /* whole ones */
    VECTOR(MappedFile *) files; /* one for each CLEAN_MMAP, in order */
    STAILQ_ENTRY(Batch) link;
} Batch;

void batch_free(Batch *batch);
DEFINE_CLEANUP(Batch *, batch_free)

typedef struct Intake Intake;

/* The thread runs until the stream or the process ends. */
int intake_start(const RecorderJob *job, Arena *arena, Intake **ret);

/* Only after intake_next() has returned 0. */
void intake_free(Intake *intake);

/* Returns 1 with a batch, 0 at the end of the stream, or -ETIMEDOUT at DEADLINE_NSEC. */
int intake_next(Intake *intake, uint64_t deadline_nsec, Batch **ret);
