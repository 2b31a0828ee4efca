/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the library that `record --heap` preloads tells the collector's BPF program. That program
 * includes this file too, so it uses only the kernel's types.
 *
 * The library calls wait4() for a pid that cannot exist, with a HeapMessage's address as a fifth
 * argument. The call does nothing, and passes a tracepoint that no other system call does. So the
 * program needs no descriptor, and other calls on the machine cost no more.
 *
 * Its calls of clock_gettime() have that pid as a fifth argument, so that --syscalls skips them. */
#pragma once

#include <linux/types.h>

#define HEAP_MESSAGE_PID 0x70726f66

typedef enum HeapMessageType {
    HEAP_HELLO,         /* the library sees this program's allocations */
    HEAP_OWN_ALLOCATOR, /* it does not, as the program has its own malloc() */
    HEAP_OWN_NEW,       /* it sees only a part, as operator new does not call malloc() */
    HEAP_ALLOCATION,    /* a block that stands for `weight` bytes */
    HEAP_WHOLE_BLOCK,   /* a block of `weight` bytes, which was certain to be sampled */
    HEAP_FREE,

    /* In these, `address` is the number of live bytes, with what the allocator adds to each size.
     */
    HEAP_PEAK, /* the heap has been larger than ever since the last sampled block came or went */
    HEAP_EXIT,
} HeapMessageType;

/* The exact totals of all calls, whether sampled or not. */
typedef struct HeapCounts {
    __u64 allocations, bytes, frees;
} HeapCounts;

typedef struct HeapMessage {
    __u64 type, address, weight;
    HeapCounts counts; /* since the last message */
} HeapMessage;
