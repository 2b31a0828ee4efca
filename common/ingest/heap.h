/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows the sampled allocations of each program, to find those that were live at its peak and
 * those that it never freed. Their samples are stored when the program ends, and have the time of
 * the allocation. */
#pragma once

#include "common/ingest/sample-stack.h"

/* Set `assembler`, and zero the rest. */
typedef struct HeapTracker {
    StackAssembler *assembler;

    /* Private. */
    Map heaps;         /* by pid */
    Interner problems; /* those that have been written */
    bool has_seen_exec;
} HeapTracker;

typedef enum HeapEnding {
    HEAP_ENDS_BY_EXEC, /* its live blocks are no leaks */
    HEAP_ENDS_BY_EXIT,
    HEAP_ENDS_WITH_RECORDING,
} HeapEnding;

void heap_tracker_done(HeapTracker *tracker);

/* Call this at an exec. The new program counts as not followed until the library says hello. */
void heap_tracker_expect_hello(HeapTracker *tracker, uint32_t pid);

/* Handles a STREAM_HEAP. */
void heap_tracker_take(HeapTracker *tracker, const StreamRecord *record);

/* Stores SAMPLE, which RECORD describes. */
void heap_tracker_allocate(HeapTracker *tracker, const StreamRecord *record, SegmentSample sample);

/* Call this before the process's program is forgotten. */
void heap_tracker_end(HeapTracker *tracker, const Process *process, HeapEnding ending);

/* Call this last, once heap_tracker_end() has been called for every process. */
void heap_tracker_finish(HeapTracker *tracker);
