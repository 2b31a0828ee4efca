/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The target of a recording (a process, or a system-wide scope), and whether the recording's owner
 * may read it. With our capabilities the kernel skips its own ptrace check, so the check here is
 * the only one. */
#pragma once

#include "daemon/sampler/proc.h"
#include "daemon/shared/control.h"

typedef struct Target {
    pid_t pid;                       /* in our PID namespace; zero for a system-wide scope */
    uint32_t threads[LIMIT_THREADS]; /* also in our PID namespace; see SamplerJob */
    /* Pidfds of the target and the caller; -1 if that one's exit does not matter. */
    int pidfd, caller_fd;
    int cgroup_fd, cpu_stat_fd; /* of a system-wide scope, or -1 */
} Target;

/* The functions below are for the sampler while it is still root. */
int target_open(const Job *job, Target *ret, Error *error);

/* As proc_open_maps(), with the owner's rights. */
int target_open_maps(const Job *job, TaskId task);

/* Whether the recording takes this thread's samples. */
bool target_has_thread(const Target *target, uint32_t tid);

/* Sets ERROR to the message for a failure to attach to the target with CODE. */
int target_explain(const Job *job, int code, Error *error);
