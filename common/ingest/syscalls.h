/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the exact counts of system calls into samples, whose innermost frame is the call's name.
 *
 * A thread's count for one key (a call and its result) is divided among the stacks that were
 * sampled for that key since the thread's last count. Most brief processes have none, and get the
 * stack that was last sampled for that key in the same program. */
#pragma once

#include "common/ingest/sample-stack.h"

/* Set `assembler`, and zero the rest. */
typedef struct SyscallTracker {
    StackAssembler *assembler;

    /* Private. */
    Map waiting; /* by tid and key: the stacks that await their count */
    Map latest;  /* by a hash of program and key: a HeldSample */
} SyscallTracker;

void syscall_tracker_done(SyscallTracker *tracker);

/* Keeps a sampled stack until its count comes. */
void syscall_tracker_add_stack(SyscallTracker *tracker, const Pending *pending);

/* These two store a STREAM_SYSCALLS and a STREAM_PATH. BARE has the record's time and thread.
 * PROCESS may be NULL. */
void syscall_tracker_add_count(SyscallTracker *tracker, const StreamView *view,
                               const Process *process, SegmentSample bare);
void syscall_tracker_add_path(SyscallTracker *tracker, const StreamView *view, SegmentSample bare);
