/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the collector's BPF program writes into a recording's rings. The program includes this file
 * too, so it uses only the kernel's types. */
#pragma once

#include <linux/types.h>

#include "common/base/resource-usage.h"
#include "common/events/heap-message.h"

/* A stack is copied in aligned pieces of this size. None spans two pages. */
#define COLLECTOR_STACK_CHUNK 1024

/* On x86-64, a function may keep data this far below the stack pointer. */
#define COLLECTOR_RED_ZONE 128

static inline __u64 collector_stack_start(__u64 sp)
{
    return (sp - COLLECTOR_RED_ZONE) & -(__u64)COLLECTOR_STACK_CHUNK;
}

/* The number of off-CPU stacks that a sampler remembers for each thread. A RECORD_OFF_CPU, which
 * reports one stretch off the CPU, refers to one of them by its slot. */
#define COLLECTOR_WAIT_SLOTS 4

typedef enum CollectorRecordType {
    RECORD_SAMPLE,        /* a CollectorSample */
    RECORD_TRIGGER,       /* a CollectorSample for the emulator, in the ring of its CPU */
    RECORD_OFF_CPU_STACK, /* a CollectorSample of a thread that leaves its CPU */
    RECORD_OFF_CPU,       /* this and the next four are CollectorEvents */
    RECORD_FORK,
    RECORD_EXEC_BEGIN, /* the task has new memory, and nothing is mapped there yet */
    RECORD_EXEC,       /* followed by the command line, unless that is long */
    RECORD_EXIT,
    RECORD_USAGE, /* a CollectorUsage */

    /* A CollectorEvent. The names of the new program's working directory and of its ancestors
     * follow, each ended by NUL. */
    RECORD_DIRECTORY,

    RECORD_WAKER_STACK, /* a CollectorSample of a thread whose RECORD_WAKEUP follows */
    RECORD_WAKEUP,      /* a CollectorWakeup */

    RECORD_SYSCALL_STACK, /* a CollectorSample, whose period is the calls that it stands for */
    RECORD_SYSCALLS,      /* a CollectorEvent */
    RECORD_PATH,          /* a CollectorEvent, followed by the path that one call was given */

    RECORD_ALLOCATION, /* a CollectorSample, whose period is the bytes that it stands for */
    RECORD_HEAP,       /* a CollectorEvent for any other HeapMessage */

    /* A CollectorEvent. The task's calls and allocations are hidden from here on. */
    RECORD_UNDUMPABLE,
} CollectorRecordType;

/* A system call's key is its number with these flags. */
#define SYSCALL_NUMBERS 1024
#define SYSCALL_FAILED (1U << 10)
#define SYSCALL_32_BIT (1U << 11)
#define SYSCALL_NUMBER(key) ((key) % SYSCALL_NUMBERS)

/* Longer paths are cut. */
#define COLLECTOR_PATH_BYTES 1024

enum {
    RECORD_HIDDEN = 1 << 0,      /* the owner may not read the task, or that is not known yet */
    RECORD_KERNEL_ONLY = 1 << 1, /* the task is between two programs, or is exiting */
    RECORD_IN_KERNEL = 1 << 2,
    RECORD_32_BIT = 1 << 3,
    RECORD_PREEMPTED = 1 << 4,
    RECORD_LAST_THREAD = 1 << 5,
    RECORD_WHOLE_STACK = 1 << 6, /* the copy reaches the top of the stack */
    RECORD_WHOLE_BLOCK = 1 << 7, /* the allocation was certain to be sampled */
};

typedef struct CollectorRecord {
    __u64 time;     /* CLOCK_MONOTONIC */
    __u32 pid, tid; /* in profd's PID namespace; zero outside of it */
    __u32 cpu;
    __u16 type, flags;
} CollectorRecord;

/* Registers, call chain and branches follow, each as in a perf sample. Then comes the state of the
 * task's language runtime (common/runtime/state.h), and last the stack from collector_stack_start()
 * on. */
typedef struct CollectorSample {
    CollectorRecord record;
    __u64 period, ip, cgroup_id;
    union {
        __u64 thread_pointer; /* of a thread that was asleep as the recording began */
        __u64 address;        /* of an allocation */
        __u64 nsec;           /* the time of the system calls that it stands for */
    };
    __u32 uid;
    __u32 stack_size;
    __u64 runtime_size;
    __u16 index; /* of the event in the plan, or of the wait slot; or a system call's key */
    __u16 n_registers, n_chain, n_branches;
} CollectorSample;

typedef struct CollectorEvent {
    CollectorRecord record;
    union {
        struct {
            __u64 nsec; /* the length of the wait, which ends at the record's time */
            __u32 slot;
        } wait;
        struct {
            __u32 pid, tid;
        } parent;
        struct {
            __u64 nsec;
            __u32 key, calls;
        } syscalls; /* of one thread, since its last such record */
        struct {
            __u64 type, address;
        } heap;
        char name[16]; /* of the new program */
    };
} CollectorEvent;

#define COLLECTOR_STILL_RUNS (-1)

typedef struct CollectorUsage {
    CollectorRecord record;
    ResourceUsage usage; /* of the thread since its last such record, with its process's peak */
    __u64 rss_bytes;     /* zero if it is not known */
    __s64 wait_status;   /* of the process, or COLLECTOR_STILL_RUNS */
} CollectorUsage;

/* Its record is of the thread that was woken. */
typedef struct CollectorWakeup {
    CollectorRecord record;
    __u64 nsec;
    __u32 slot, waker_tid;
    char waker_name[16];
} CollectorWakeup;

/* The totals of a recording that only the kernel knows. */
typedef struct CollectorCounters {
    __u64 cpu_nsec; /* used by the recording's tasks */
    __u64 lost_samples, lost_events, lost_triggers, lost_usage;
    __u64 shortened_stacks;
    __u64 missed_bytes; /* bytes that did not fit in the ring */
    __u64 lost_traced;  /* system calls, paths, allocations and frees */
    ResourceUsage usage;
    HeapCounts heap;
} CollectorCounters;

/* A record wakes the sampler if it is the first after COLLECTOR_QUIET_NSEC, or if it fills the ring
 * to 1/COLLECTOR_WAKE_PARTS. */
#define COLLECTOR_QUIET_NSEC 100000000
#define COLLECTOR_WAKE_PARTS 4
