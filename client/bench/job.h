/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One run of a shell command that is being timed. A supervisor process waits for all that the
 * command starts, so that their CPU time adds up in it, and kills them if profctl ends. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

typedef struct JobUsage {
    uint64_t cpu_usec;
    bool has_written; /* to a file on a disk */
} JobUsage;

typedef struct Job {
    const char *command;
    pid_t supervisor; /* zero unless the job runs */
    int pidfd, error_fd;
} Job;

/* The command has no input, and its standard output is discarded. */
int job_start(Job *job, const char *command, Error *error);

/* Returns whether the job has ended within the time. A negative one is no limit. */
bool job_await(const Job *job, int milliseconds);

void job_pause(const Job *job);
void job_resume(const Job *job);

/* Call this when the job has ended. Returns -ECANCELED if the command failed. */
int job_finish(Job *job, JobUsage *ret, Error *error);

/* Kills the job, if it runs. */
void job_cancel(Job *job);
