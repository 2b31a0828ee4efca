/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The plain rows of a recording file. Ids count from 1 without gaps. Times are microseconds since
 * the recording started. docs/file-format.md describes each column. */
#pragma once

#include "common/base/process.h"
#include "common/base/resource-usage.h"
#include "common/base/vector.h"
#include "common/events/count.h"
#include "common/events/kind.h"

#define RECORDING_APPLICATION_ID 0x50524644 /* "PRFD" */
/* The version of a file that lists no feature; features.h has the others. */
#define RECORDING_FORMAT_VERSION 1

#define TIME_UNKNOWN (-1)

typedef struct EventRow {
    const char *name;
    const char *unit; /* of a sample's weight: "ns", "bytes" or "events" */
    uint32_t leader;  /* the first event of its group; zero if it is in no group */
} EventRow;

static inline EventKind event_row_kind(const EventRow *event)
{
    return event_kind_of(event->name, event->unit);
}

#define COUNT_COUNTED "counted"
#define COUNT_NOT_COUNTED "not-counted"
#define COUNT_NOT_SUPPORTED "not-supported"

#define NOT_FOLLOWED "not-followed"

/* Why a counter read nothing, or why a program's allocations or calls are missing. */
typedef struct ProblemRow {
    uint32_t event;
    const char *status; /* COUNT_NOT_COUNTED, COUNT_NOT_SUPPORTED or NOT_FOLLOWED */
    const char *reason;
} ProblemRow;

typedef struct RateRow {
    uint32_t event;
    int64_t time;
    uint64_t frequency, period, stack_bytes;
} RateRow;

#define BINARY_KIND_ELF "elf"
#define BINARY_KIND_KERNEL "kernel"
#define BINARY_KIND_MISSED "missed" /* a file that could not be read */
#define BINARY_KIND_MEMORY "memory" /* code that is in no file */
/* The path of these is that of a script's source file, and a frame's offset is its line. */
#define BINARY_KIND_PYTHON "python"
#define BINARY_KIND_PERL "perl"

/* The symbols of such a binary are no code, but say what a sample is about. */
#define BINARY_KIND_LABEL "label"
#define LABELS_OF_SYSCALLS "[syscall]"
#define SYSCALL_PREFIX "sys_" /* tells a system call from the C library's function of that name */
#define LABELS_OF_HEAP "[heap]"
#define NAME_NO_STACK                                                                              \
    "[no stack]" /* the label of calls or bytes that no sampled stack stands for */
#define LABELS_OF_PATHS "[path]"
#define LABELS_OF_WAKERS "[waker]"
#define WAKER_PREFIX "[woken by "
#define WAKER_SUFFIX "]"

static inline bool binary_kind_is_script(const char *kind)
{
    return streq(kind, BINARY_KIND_PYTHON) || streq(kind, BINARY_KIND_PERL);
}

/* In code that is in no file, an offset from here on is the id of a row of `late_names`. */
#define LATE_NAME_OFFSET (UINT64_C(1) << 39)

#define BINARY_PATH_JIT "[jit]" /* the path of code in no file that a perf map names */

typedef struct BinaryRow {
    const char *kind;
    const char *identity; /* "build-id:HEX", "xxh128:HEX" or "" */
    const char *path;
    uint32_t machine, elf_type;
} BinaryRow;

typedef struct ProgramHeaderRow {
    uint32_t binary, type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
} ProgramHeaderRow;

/* One program in one process: an exec starts a new row, whose parent is the row before it.
 * So does a change of user or cgroup, where those are known. */
typedef struct ProcessRow {
    uint32_t parent, pid;
    const char *name;
    int64_t started, ended;
    bool has_uid;
    uint32_t uid;
    const char *cgroup;    /* NULL if it is not known */
    const char *arguments; /* NUL-terminated words; NULL if they are not known */
    size_t arguments_size;
    const char *directory; /* the working directory at its exec; NULL if it is not known */
    uint32_t usage;        /* 1 + the index of its row in the recording's `usage`, or zero */
} ProcessRow;

#define EXIT_STATUS_UNKNOWN (-1)

/* What a process has used in all its programs. It belongs to the row of the last. */
typedef struct UsageRow {
    uint32_t process;
    int exit_status; /* as a shell reports it */
    ResourceUsage usage;
} UsageRow;

/* A point in the history of a process. */
typedef struct HistoryRow {
    uint32_t process;
    int64_t time;
    uint64_t rss_bytes;
    uint64_t queued_nsec; /* so far */
} HistoryRow;

typedef struct PauseRow {
    int64_t started, ended;
} PauseRow;

static inline bool process_is_idle(const ProcessRow *process)
{
    return process->pid == 0 && streq(process->name, "[idle]");
}

typedef struct ThreadRow {
    uint32_t process, tid;
    const char *name;
    int64_t started, ended;
} ThreadRow;
