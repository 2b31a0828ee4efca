/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Facts about a running process or thread, and this process's limits. */
#pragma once

#include <sys/types.h>

#include "common/base/vector.h"

#define UID_UNKNOWN UINT32_MAX

/* The order of the ids on the Uid and Gid lines of /proc/PID/status. */
enum {
    ID_REAL,
    ID_EFFECTIVE,
    ID_SAVED,
    ID_FILE_SYSTEM,
    N_IDS,
};

/* The lines of /proc/PID/status that profd uses. */
typedef struct TaskStatus {
    uint32_t tgid, parent;
    uint32_t uids[N_IDS], gids[N_IDS];
    IdVector groups;
    IdVector namespace_pids; /* from the reader's namespace inwards; empty without PID namespaces */
    uint64_t effective_capabilities;
    uint64_t data_bytes; /* VmData; zero for a task without memory */
} TaskStatus;

/* Returns -EBADMSG unless TEXT has the task's ids and capabilities. */
int task_status_parse(const char *text, TaskStatus *ret);

/* PATH names a status file, relative to DIRECTORY_FD. */
int task_status_read_at(int directory_fd, const char *path, TaskStatus *ret);
int task_status_read(uint32_t tid, TaskStatus *ret);
void task_status_done(TaskStatus *status);

/* A line of /proc/PID/maps. */
typedef struct MapsEntry {
    uint64_t start, end, offset, inode;
    bool is_executable;
    const char *path; /* empty for anonymous memory */
} MapsEntry;

/* Modifies LINE, into which the entry's path then points. Returns false if it is malformed. */
bool maps_entry_parse(char *line, MapsEntry *ret);

/* Returns a pidfd, or -1 with errno set. glibc has no wrapper before 2.36. */
int open_pidfd(pid_t pid);

/* Raises this process's soft limit on open files to the hard limit. */
void raise_open_file_limit(void);
