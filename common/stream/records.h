/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sanitized records: the stream that a sampler sends to its recorder. They come in order of time,
 * and hold only what the recording's owner may see. Both ends are of the same release, so the
 * format is not stable.
 *
 * Each record is a StreamRecord and a payload, padded to 8 bytes. Copies of stacks can travel
 * outside the stream, in shared memory called the arena (daemon/shared/arena.h). */
#pragma once

#include "common/base/bounds.h"
#include "common/base/process.h"
#include "common/base/resource-usage.h"
#include "common/base/vector.h"
#include "common/events/count.h"
#include "common/events/heap-message.h"
#include "common/perf/decode.h"

#define STREAM_RECORD_SIZE_MAX (LIMIT_STACK_BYTES + 64 * KIB)

typedef enum StreamType {
    STREAM_SAMPLE, /* payload: kernel frames, user chain, registers, runtime, stack */
    STREAM_FORK,
    STREAM_EXEC,
    STREAM_RENAME,
    STREAM_EXIT,
    STREAM_MMAP,          /* payload: the path */
    STREAM_FOUND_PROCESS, /* a process that was read from /proc; all of its mappings follow */
    STREAM_FOUND_THREAD,
    STREAM_KERNEL_SYMBOL, /* payload: module and name. Symbols are numbered from 1 as they come. */
    STREAM_PROGRESS,
    STREAM_BRANCH_STACK, /* payload: branches, the oldest first. An emulator sends only these. */
    STREAM_CGROUP,       /* payload: a name. Cgroups are numbered from 1 as they come. */
    STREAM_FORGET, /* the process is gone, or will be synthesized again before its next sample */
    STREAM_COUNT,
    STREAM_PROBLEM,   /* payload: why an event read nothing */
    STREAM_ARGUMENTS, /* payload: a process's command line, which the recorder masks. */
    STREAM_RELEASE,   /* no later record refers to the arena's chunk `chunk` */
    STREAM_DIRECTORY, /* payload: the working directory of a new program */
    STREAM_USAGE,
    STREAM_TOTALS,
    STREAM_PAUSE,    /* a pause begins or ends */
    STREAM_SYSCALLS, /* payload: the call's name */
    STREAM_PATH,     /* payload: the name of one call, and the path that it was given */
    STREAM_HEAP,
    STREAM_UNDUMPABLE, /* the process's calls and allocations are hidden from here on */
} StreamType;

typedef struct KernelFrame {
    uint32_t symbol; /* zero if the kernel function is not known */
    uint32_t offset;
} KernelFrame;

enum {
    STREAM_SAMPLE_UNATTRIBUTED = 1 << 0,
    STREAM_SAMPLE_LEAF_ONLY = 1 << 1, /* no stack was asked for */
    STREAM_SAMPLE_CUT = 1 << 2,
    STREAM_SAMPLE_IDLE = 1 << 3,
    STREAM_SAMPLE_BLOCKED = 1 << 4,
    STREAM_SAMPLE_PREEMPTED = 1 << 5,
    STREAM_SAMPLE_32_BIT = 1 << 6,
    STREAM_SAMPLE_WHOLE_STACK = 1 << 7, /* the copy reaches the top of the stack */
    STREAM_SAMPLE_WHOLE_BLOCK = 1 << 8, /* an allocation whose weight is its size */
    STREAM_SAMPLE_WAKER = 1 << 9,       /* the stack of the thread that ends the next wait */
};

typedef struct StreamSample {
    uint64_t weight;
    uint32_t cpu, flags;
    uint32_t event; /* counts from 0 */
    uint32_t n_kernel_frames, n_user_chain, n_registers, stack_size;
    uint32_t stack_position; /* in the arena; zero if the stack is in the payload */
    uint32_t red_zone;       /* how many of the stack's bytes are below the stack pointer */
    uint32_t runtime_size;   /* see common/runtime/state.h */

    /* Depending on the event's kind. */
    union {
        uint64_t address; /* of an allocation */
        struct {
            uint64_t nsec;
            uint32_t key; /* as in a StreamSyscalls */
        } syscall;
        struct {
            uint32_t tid;
            char name[TASK_NAME_SIZE];
        } waker;
    };
} StreamSample;

/* A thread's calls of one kind since its last such record. */
typedef struct StreamSyscalls {
    uint64_t nsec;
    uint32_t calls;
    uint32_t key; /* differs between calls of different names or results */
    uint32_t has_failed, cpu;
} StreamSyscalls;

typedef struct StreamUsage {
    ResourceUsage usage; /* of one thread since its last such record, with its process's peak */
    uint64_t rss_bytes;  /* zero if it is not known */
    int32_t exit_status; /* as a shell reports it; negative while the process runs */
} StreamUsage;

/* The totals that the BPF program keeps. */
typedef struct StreamTotals {
    ResourceUsage usage;
    HeapCounts heap;
    uint64_t lost_usage, lost_traced;
} StreamTotals;

/* One end of a branch: a user address, or a KernelFrame if the top bit is set. */
typedef uint64_t Place;

static inline Place place_in_kernel(KernelFrame frame)
{
    return UINT64_C(1) << 63 | (uint64_t)frame.symbol << 32 | frame.offset;
}

static inline KernelFrame place_kernel_frame(Place place)
{
    return (KernelFrame){ (uint32_t)(place >> 32) & INT32_MAX, (uint32_t)place };
}

typedef struct StreamBranch {
    Place from, to;
} StreamBranch;

typedef enum BranchStackKind {
    BRANCH_STACK_HARDWARE,
    BRANCH_STACK_EMULATED,
    BRANCH_STACK_STALE,  /* emulated after the thread had run on */
    BRANCH_STACK_UNREAD, /* no branch stack was made, as the process could not be read */
    BRANCH_STACK_LOST,   /* `weight` is the number of branch stacks that were lost */
} BranchStackKind;

/* The members mean the same as in a BranchStack (common/recording/segment.h). */
typedef struct StreamBranchStack {
    uint64_t weight;
    Place start, end;
    uint32_t kind, instructions, n_branches;
} StreamBranchStack;

/* The totals that only the sampler knows. */
typedef struct StreamProgress {
    uint64_t lost_ring_full, lost_rate_limit, lost_sideband, throttles;
    uint64_t cpu_nsec, sampled_nsec, idle_nsec;
    uint64_t shortened_stacks, thinned_samples;
    /* The strongest backpressure since the last report; see daemon/sampler/backpressure.h. */
    uint32_t stack_bytes, stride;
    uint32_t starved_events, is_final;
} StreamProgress;

typedef struct StreamCount {
    CountRow row;  /* its time is the record's */
    uint32_t slot; /* unless zero, the count replaces the last one with this slot */
} StreamCount;

/* A task's origin: its user and cgroup. Only system-wide recordings report it. */
typedef struct Origin {
    uint32_t uid;    /* or UID_UNKNOWN */
    uint32_t cgroup; /* the number of a STREAM_CGROUP, or zero */
} Origin;

typedef struct StreamRecord {
    uint32_t size; /* including the payload */
    uint32_t type;
    uint64_t time; /* CLOCK_MONOTONIC */
    uint32_t pid, tid;
    Origin origin;
    union {
        StreamProgress progress; /* the largest is first, so that an initializer zeroes them all */
        PerfMmap mmap;
        StreamCount count;
        StreamSample sample;
        StreamBranchStack branch_stack;
        StreamSyscalls syscalls;
        StreamUsage usage;
        StreamTotals totals;
        struct {
            uint64_t type, address; /* as in a HeapMessage */
        } heap;
        struct {
            uint32_t pid, tid;
        } parent;
        struct {
            char name[TASK_NAME_SIZE];
            uint32_t parent_pid; /* for STREAM_FOUND_PROCESS; zero if it is not known */
        };
        struct {
            uint32_t event, is_unsupported;
        } problem;
        struct {
            uint32_t symbol_size, symbol_rank; /* as in a KernelSymbol */
        };
        uint32_t arguments_size, chunk, is_paused;
    };
} StreamRecord;

/* A record with pointers to the parts of its payload. */
typedef struct StreamView {
    StreamRecord record;
    const KernelFrame *kernel_frames;
    const uint64_t *user_chain, *registers;
    const uint8_t *runtime, *stack;
    const StreamBranch *branches;
    const char *path, *module, *name, *arguments;
} StreamView;

/* Starts a record at the end of OUT, and returns its position. Append the payload, then call
 * stream_record_end(). */
size_t stream_record_begin(Buffer *out, const StreamRecord *record);
void stream_record_end(Buffer *out, size_t position);
void stream_record_append(Buffer *out, const StreamRecord *record);
void stream_record_append_text(Buffer *out, const StreamRecord *record, const char *text);

/* DATA is aligned to 8 bytes. Returns the first record's size, or 0 if DATA holds only a part of
 * it. */
int stream_record_parse(const void *data, size_t size, StreamView *ret);
