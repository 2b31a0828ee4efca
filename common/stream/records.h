/* Clean records: what a sampler sends to its recorder. They come in order of time, and hold only
 * what the recording's owner may see. Both ends are of one release, so this is no stable format.
 *
 * Each is a CleanRecord and a payload, padded to 8 bytes. */
#pragma once

#include "common/base/bounds.h"
#include "common/base/vector.h"
#include "common/perf/decode.h"
#include "common/recording/rows.h"

#define CLEAN_RECORD_SIZE_MAX (LIMIT_STACK_BYTES + 64 * KIB)

typedef enum CleanType {
    CLEAN_SAMPLE, /* payload: kernel frames, user chain, registers, stack */
    CLEAN_FORK,
    CLEAN_EXEC,
    CLEAN_RENAME,
    CLEAN_EXIT,
    CLEAN_MMAP,          /* payload: the path */
    CLEAN_FOUND_PROCESS, /* read from /proc; all of its mappings follow */
    CLEAN_FOUND_THREAD,
    CLEAN_KERNEL_SYMBOL, /* payload: module and name. They are numbered from 1 as they come. */
    CLEAN_PROGRESS,
    CLEAN_TRACE,  /* payload: branches, the oldest first. A tracer sends only these. */
    CLEAN_CGROUP, /* payload: a name. They are numbered from 1 as they come. */
    CLEAN_FORGET, /* the process is gone, or will be described again before its next sample */
    CLEAN_COUNT,
    CLEAN_PROBLEM,   /* payload: why an event read nothing */
    CLEAN_ARGUMENTS, /* payload: a process's command line, which the recorder masks. */
    CLEAN_RELEASE,   /* no later record refers to this chunk of the arena */
} CleanType;

typedef struct KernelFrame {
    uint32_t symbol; /* zero: somewhere in the kernel */
    uint32_t offset;
} KernelFrame;

enum {
    CLEAN_SAMPLE_UNATTRIBUTED = 1 << 0,
    CLEAN_SAMPLE_LEAF_ONLY = 1 << 1, /* no stack was asked for */
    CLEAN_SAMPLE_CUT = 1 << 2,
    CLEAN_SAMPLE_IDLE = 1 << 3,
    CLEAN_SAMPLE_BLOCKED = 1 << 4,
    CLEAN_SAMPLE_PREEMPTED = 1 << 5,
};

typedef struct CleanSample {
    uint64_t weight;
    uint32_t cpu, flags;
    uint32_t event; /* counts from 0 */
    uint32_t n_kernel_frames, n_user_chain, n_registers, stack_size;
    uint32_t stack_position; /* in the arena; zero if the stack is in the payload */
} CleanSample;

/* A user address, or with the top bit set a KernelFrame. */
typedef uint64_t Place;

static inline Place place_in_kernel(KernelFrame frame)
{
    return UINT64_C(1) << 63 | (uint64_t)frame.symbol << 32 | frame.offset;
}

static inline KernelFrame place_kernel_frame(Place place)
{
    return (KernelFrame){ (uint32_t)(place >> 32) & INT32_MAX, (uint32_t)place };
}

typedef struct CleanBranch {
    Place from, to;
} CleanBranch;

typedef enum TraceKind {
    TRACE_HARDWARE,
    TRACE_EMULATED,
    TRACE_STALE,  /* emulated after the thread had run on */
    TRACE_UNREAD, /* none was made, as the process could not be read */
    TRACE_LOST,   /* `weight` were lost */
} TraceKind;

/* As a SegmentTrace. */
typedef struct CleanTrace {
    uint64_t weight;
    Place start, end;
    uint32_t kind, instructions, n_branches;
} CleanTrace;

/* The totals that only the sampler knows. */
typedef struct CleanProgress {
    uint64_t lost_ring_full, lost_rate_limit, lost_sideband, throttles;
    uint64_t cpu_nsec, sampled_nsec, idle_nsec;
    uint64_t shortened_stacks, thinned_samples;
    uint32_t stack_bytes,
        stride; /* the most that was given up since the last one; see backpressure.h */
    uint32_t starved_events, is_final;
} CleanProgress;

typedef struct CleanCount {
    CountRow row;  /* its time is the record's */
    uint32_t slot; /* unless zero, it replaces the last one of this slot */
} CleanCount;

/* Whose a task is. Only administrators' scopes tell. */
typedef struct Origin {
    uint32_t uid;    /* or UID_UNKNOWN */
    uint32_t cgroup; /* the number of a CLEAN_CGROUP, or zero */
} Origin;

typedef struct CleanRecord {
    uint32_t size; /* with the payload */
    uint32_t type;
    uint64_t time; /* CLOCK_MONOTONIC */
    uint32_t pid, tid;
    Origin origin;
    union {
        CleanProgress progress; /* the largest is first, so that an initializer zeroes them all */
        PerfMmap mmap;
        CleanCount count;
        CleanSample sample;
        CleanTrace trace;
        struct {
            uint32_t pid, tid;
        } parent;
        struct {
            char name[TASK_NAME_SIZE];
            uint32_t parent_pid; /* of a process that was found; zero if it is not known */
        };
        struct {
            uint32_t event, is_unsupported;
        } problem;
        struct {
            uint32_t symbol_size, symbol_rank; /* as in a KernelSymbol */
        };
        uint32_t arguments_size, chunk;
    };
} CleanRecord;

/* A record with its payload located. */
typedef struct CleanView {
    CleanRecord record;
    const KernelFrame *kernel_frames;
    const uint64_t *user_chain, *registers;
    const uint8_t *stack;
    const CleanBranch *branches;
    const char *path, *module, *name, *arguments;
} CleanView;

/* Starts a record at the end of OUT, and returns its position. Append the payload, then end it. */
size_t clean_record_begin(Buffer *out, const CleanRecord *record);
void clean_record_end(Buffer *out, size_t position);
void clean_record_append(Buffer *out, const CleanRecord *record);
void clean_record_append_text(Buffer *out, const CleanRecord *record, const char *text);

/* DATA is aligned to 8 bytes. Returns the first record's size, or 0 if it is not all there yet. */
int clean_record_parse(const void *data, size_t size, CleanView *ret);
