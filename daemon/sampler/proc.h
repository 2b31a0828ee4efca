/* SPDX-License-Identifier: LGPL-2.1-or-later */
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

/* Finds the thread that CALLER knows as TID. */
int proc_resolve_task(pid_t caller, pid_t tid, TaskId *ret);

/* Whether any of the process's threads still runs. */
bool proc_is_alive(uint32_t pid);
bool proc_has_exited(int pidfd);

/* The effective one. Leaves *UID alone if the process is gone. */
void proc_read_uid(uint32_t pid, uint32_t *uid);

/* Zero if it is gone. */
uint32_t proc_parent_of(uint32_t pid);

void proc_list_threads(uint32_t pid, TaskVector *tasks);

/* Whether we are in the namespace that the machine booted with. */
bool proc_has_first_pid_namespace(void);
bool proc_has_first_cgroup_namespace(void);

/* Each comes after its parent. */
void proc_list_descendants(pid_t pid, IdVector *ret);
