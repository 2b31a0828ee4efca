/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows processes and threads through fork, exec and exit, and keeps their rows current. */
#pragma once

#include <sys/queue.h>

#include "common/base/intern.h"
#include "common/ingest/jit.h"
#include "common/recording/writer.h"
#include "common/stream/records.h"
#include "common/unwind/address-space.h"

/* The kernel cuts names short. We lengthen them from the executable's. */
#define FULL_NAME_SIZE 64

typedef struct Thread Thread;

/* A process has a row for each user and cgroup that its threads have had. */
typedef struct OriginRow {
    Origin origin;
    uint32_t row;
} OriginRow;

typedef struct Process {
    uint32_t pid, row; /* the first row; with origins, zero until one is needed */
    uint32_t parent_pid;
    unsigned n_holders; /* besides the Tasks */
    Origin origin;      /* at its start */
    VECTOR(OriginRow) rows;
    int64_t ended;
    char name[FULL_NAME_SIZE];
    int64_t started;
    AddressSpace *space;
    JitMap *jit;      /* once a sample has needed it */
    Buffer arguments; /* until it has a row */
    bool is_starting; /* after exec, until a sample shows the new program's registers */
    LIST_HEAD(, Thread) threads;
} Process;

/* A thread has a row for each name and origin under which it was sampled. */
struct Thread {
    uint32_t tid;
    uint32_t row; /* for `name` and `origin`; zero until a sample needs it */
    Origin origin;
    int64_t started;
    char name[FULL_NAME_SIZE];
    bool is_name_guessed; /* no record has named the thread, so it has its process's name */
    bool was_sampled;
    Interner earlier_names; /* scoped by origin */
    IdVector earlier_rows;  /* numbered as `earlier_names` */
    Process *process;
    LIST_ENTRY(Thread) link;
};

typedef struct Tasks {
    RecordingWriter *writer;
    /* A whole machine starts far more processes than it samples. So with origins, a task gets its
     * rows at its first sample, and a process is kept until STREAM_FORGET. */
    bool uses_origins;

    /* Private. */
    Map processes, threads; /* by pid; by tid */
    Map exited[2];          /* rows by pid and tid, newer and older */
    int64_t exited_since;
    Texts cgroups;
} Tasks;

/* Keeps one past its exit. */
Process *process_ref(Process *process);
void process_unref(Process *process);

void tasks_done(Tasks *tasks);

void tasks_define_cgroup(Tasks *tasks, const char *name);

/* TIME is the record's, in the recording's terms. FILE is for STREAM_MMAP. */
void tasks_apply(Tasks *tasks, const StreamRecord *record, int64_t time, MappedFile *file);

/* Takes a STREAM_ARGUMENTS. */
void tasks_set_arguments(Tasks *tasks, const StreamView *view);

/* The row of the thread that a sample belongs to. *RET_PROCESS is NULL if the thread has exited:
 * the kernel is still tearing it down. */
uint32_t tasks_find(Tasks *tasks, const StreamRecord *record, int64_t time, Process **ret_process);
