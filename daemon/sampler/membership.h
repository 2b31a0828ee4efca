/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes processes members of a recording in the collector, if its owner may read them.
 *
 * A process first joins as a candidate, which shows nothing of it. Then comes the access check, and
 * then it is admitted. An exec in between ends the candidacy, so no check holds for a later
 * program. A pidfd guards against the reuse of the pid. */
#pragma once

#include "daemon/sampler/target.h"

/* A thread that was off its CPU as its process was admitted. */
typedef struct SleepingThread {
    Buffer sample; /* a RECORD_WAIT_STACK without its stack */
    Buffer stack;
} SleepingThread;

typedef struct Members {
    IdVector pids; /* each after its parent */
    VECTOR(SleepingThread) sleepers;
} Members;

void members_done(Members *members);

/* As root: admits the target and its descendants. Of a cgroup, it finds only the sleepers. */
int membership_attach(const Job *job, const Target *target, Members *ret);

/* As the owner: checks a member again. Returns whether any of it was hidden, and no longer is. */
bool membership_recheck(uint32_t pid);
