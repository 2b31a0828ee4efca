/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows processes and threads through fork, exec and exit, and keeps their rows in the recording
 * up to date. A task's origin is its uid and cgroup, which only system-wide recordings report. */
#pragma once

#include <sys/queue.h>

#include "common/base/intern.h"
#include "common/ingest/jit.h"
#include "common/recording/writer.h"
#include "common/stream/records.h"
#include "common/unwind/address-space.h"

/* The kernel truncates task names. We complete them from the name of the executable. */
#define FULL_NAME_SIZE 64

typedef struct Thread Thread;

/* A process has a row for each user and cgroup that its threads have had. */
typedef struct OriginRow {
    Origin origin;
    uint32_t row;
} OriginRow;

/* The language runtime that a process has mapped last. */
typedef struct ProcessRuntime {
    MappedFile *file; /* NULL if it has none */
    uint64_t anchor;  /* that of the runtime's layout, as an address in the process */
} ProcessRuntime;

typedef struct Process {
    uint32_t pid, row; /* `row` is its first row; with origins, zero until one is needed */
    uint32_t parent_pid;
    unsigned n_holders; /* references other than that of the Tasks */
    Origin origin;      /* at the start of the process */
    VECTOR(OriginRow) rows;
    int64_t ended;
    char name[FULL_NAME_SIZE];
    int64_t started;
    AddressSpace *space;
    uint64_t program_address; /* in the first mapping of its executable */
    ProcessRuntime runtime;
    char *script_directory; /* the working directory at its first Perl frames, or NULL */
    JitMap *jit;            /* NULL until it maps or runs code that is in no binary */
    Buffer arguments;       /* its command line, kept until the process has a row */
    bool is_undumpable;     /* the recording has been told so */
    bool is_starting;       /* after exec, until a sample shows the new program's registers */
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
    IdVector earlier_rows;  /* indexed by the ids in `earlier_names` */
    Process *process;
    LIST_ENTRY(Thread) link;
};

/* Is told of each program that a process starts or ends. TYPE is that of the record that does it.
 */
typedef struct TaskObserver {
    void (*begin)(const Process *process, StreamType type, void *userdata);
    void (*end)(const Process *process, StreamType type, void *userdata);
    void *userdata;
} TaskObserver;

typedef struct Tasks {
    RecordingWriter *writer;
    TaskObserver observer; /* optional */
    /* A whole machine starts far more processes than it samples. So with origins, a task gets its
     * rows at its first sample, and a process is kept until STREAM_FORGET. */
    bool uses_origins;

    /* Private. */
    Map processes, threads; /* by pid; by tid */
    Map exited[2];          /* rows of exited threads by pid and tid: the newer and the older */
    int64_t exited_since;
    Texts cgroups;
} Tasks;

/* Takes a reference, which keeps the process in memory after its exit. */
Process *process_ref(Process *process);
void process_unref(Process *process);

void tasks_done(Tasks *tasks);

void tasks_define_cgroup(Tasks *tasks, const char *name);

/* Updates the tasks from a record. TIME is the record's, in microseconds since the recording
 * started. For a STREAM_MMAP, FILE is the file that it maps. */
void tasks_apply(Tasks *tasks, const StreamRecord *record, int64_t time, MappedFile *file);

/* Returns the process after ENTRY, for a walk over all that still run. ENTRY starts as NULL. */
static inline Process *tasks_next_process(const Tasks *tasks, MapEntry **entry)
{
    *entry = map_next(&tasks->processes, *entry);
    return *entry ? map_pointer((*entry)->value) : NULL;
}

/* Returns NULL if no process is known to have this PID. */
static inline Process *tasks_find_process(const Tasks *tasks, uint32_t pid)
{
    return map_get_pointer(&tasks->processes, pid);
}

/* Stores the command line in a STREAM_ARGUMENTS record. */
void tasks_set_arguments(Tasks *tasks, const StreamView *view);

/* Returns the row of the thread that a sample belongs to. *RET_PROCESS is NULL if the thread has
 * exited: the kernel is still tearing it down. */
uint32_t tasks_find(Tasks *tasks, const StreamRecord *record, int64_t time, Process **ret_process);
