/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stores the samples of the event `wakers`. Such a stack is that of a thread that was blocked, then
 * a label with the name of the thread that woke it, and then that thread's stack if it is known. */
#pragma once

#include "common/ingest/sample-stack.h"

/* Set `assembler`, and zero the rest. */
typedef struct WakerTracker {
    StackAssembler *assembler;

    /* Private. */
    Map stacks; /* by the waker's tid: the stack's flags, and the hold on it */
} WakerTracker;

void waker_tracker_done(WakerTracker *tracker);

/* PENDING has the stack of the waker, or else that of the thread that it has woken. */
void waker_tracker_add(WakerTracker *tracker, const Pending *pending);
