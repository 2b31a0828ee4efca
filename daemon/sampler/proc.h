/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Questions that /proc answers about tasks. */
#pragma once

#include <sys/types.h>

#include "common/base/vector.h"

typedef struct TaskId {
    uint32_t pid, tid;
} TaskId;

typedef VECTOR(TaskId) TaskVector;

/* Opens a task's /proc/PID/maps, which the kernel allows to just those who may read the task with
 * ptrace. This is our only access check: the caller acts as the owner. Returns the descriptor,
 * -EACCES, or -ESRCH for a task that is gone or has no memory of its own. */
int proc_open_maps(TaskId task);

/* Whether the task still has the address space that it had when its maps were opened as FD, which
 * means that it has not exec'd since. */
bool proc_maps_are_current(int fd);

/* Finds the thread that the process CALLER knows as TID in its own PID namespace. */
int proc_resolve_task(pid_t caller, pid_t tid, TaskId *ret);

/* Whether any of the process's threads still runs. */
bool proc_is_alive(uint32_t pid);
bool proc_has_exited(int pidfd);

/* Reads the process's effective uid. Leaves *UID alone if the process is gone. */
void proc_read_uid(uint32_t pid, uint32_t *uid);

/* Returns the parent's pid, or zero if the process is gone. */
uint32_t proc_parent_of(uint32_t pid);

void proc_list_threads(uint32_t pid, TaskVector *tasks);

/* These two tell whether we are in the initial namespace, which the machine booted with. */
bool proc_has_first_pid_namespace(void);
bool proc_has_first_cgroup_namespace(void);

/* Lists the descendants of PID, each after its parent. */
void proc_list_descendants(pid_t pid, IdVector *ret);
