/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has profd-collector make processes members of a recording, so that they are sampled, if the
 * recording's owner may read them.
 *
 * A process first joins as a candidate, which shows nothing of it. Then comes the access check, and
 * then it is admitted. An exec in between ends the candidacy, so no check holds for a later
 * program. A pidfd guards against the reuse of the pid. */
#pragma once

#include "common/base/map.h"
#include "daemon/sampler/target.h"

/* A thread that was off its CPU as its process was admitted. */
typedef struct SleepingThread {
    Buffer sample; /* a RECORD_OFF_CPU_STACK without its stack */
    uint64_t sp;
    Buffer stack;
    Buffer runtime; /* the state of its language runtime, once that is known */
} SleepingThread;

typedef struct Members {
    IdVector pids; /* each process comes after its parent */
    VECTOR(SleepingThread) sleeping_threads;
    Map memory_fds; /* by pid: /proc/PID/mem of the processes of those threads */
} Members;

void members_done(Members *members);

/* Admits the target and its descendants. For a cgroup, it only finds the sleeping threads. Call
 * this as root. */
int membership_attach(const Job *job, const Target *target, Members *ret);

/* Checks access to a member again, and returns whether any of its threads was hidden and no longer
 * is. Call this as the owner. */
bool membership_recheck(uint32_t pid);

/* Whether the owner may read the process at present. Call this as the owner. */
bool membership_may_read(uint32_t pid);
