/* Questions that /proc answers about tasks. */
#pragma once

#include <sys/types.h>

#include "common/base/vector.h"

typedef struct TaskId {
    uint32_t pid, tid;
} TaskId;

typedef VECTOR(TaskId) TaskVector;

/* Opens a task's memory map, which the kernel allows to just those who may read the task with
 * ptrace. This is our only access check: the caller acts as the owner. Returns the descriptor,
 * -EACCES, or -ESRCH for a task that is gone or has no memory of its own. */
int proc_open_maps(TaskId task);

/* Whether the task still has the memory that it had when FD was opened: it has not exec'd. */
bool proc_maps_are_current(int fd);

/* Finds the process that CALLER knows as PID, which may also name one of its threads. */
int proc_resolve_pid(pid_t caller, pid_t pid, pid_t *ret);

/* Appends the threads of PID, and then those of its descendants. */
void proc_list_family(pid_t pid, TaskVector *tasks);
