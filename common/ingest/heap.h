/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows the sampled allocations of each program, to find those that were live at its peak and
 * those that it never freed. Their samples are stored when the program ends, and have the time of
 * the allocation. */
#pragma once

#include "common/ingest/unfollowed.h"

/* A sum of samples' weights, and of the squares of those that are estimates. */
typedef struct HeapSum {
    uint64_t bytes;
    double squares;
} HeapSum;

/* Set the first two members, and zero the rest. */
typedef struct HeapTracker {
    StackAssembler *assembler;
    Unfollowed *unfollowed;
    bool has_paused; /* so the programs' own figures include blocks that were not recorded */

    /* Private. */
    Map heaps; /* by pid */
    HeapSum peaks, leaks;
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
