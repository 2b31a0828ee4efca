/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the user's command as if profctl were not there: with the same descriptors, signal
 * dispositions and process group, and with each signal delivered to it once. */
#pragma once

#include <signal.h>

#include "common/base/vector.h"

#define EXIT_CANNOT_PROFILE 125

typedef struct Launch {
    pid_t pid;
    int gate;
    bool is_whole_job;
    uint64_t usec, cpu_usec; /* for how long it ran; what it and the children it waited for used */
    bool was_interrupted;    /* by a signal that asks to end, or any that killed it */
    int exec_error;          /* a negative errno if the command could not be run */
} Launch;

/* Forks a child that waits to exec COMMAND. */
int launch_prepare(Launch *launch, const Words *command);

/* Ends the child that launch_prepare() made. */
void launch_cancel(Launch *launch);

/* Lets that child exec, and returns its wait status. Reports if COMMAND cannot be run. */
int launch_run(Launch *launch, const Words *command);

/* Replaces this process with COMMAND. If it cannot be run, reports that and returns the exit
 * status. */
int launch_in_place(const Words *command);

/* As a shell reports it. */
int launch_exit_status(int wait_status);

/* Ends this process by the signal that ended the command, if one did. */
void launch_repeat_signal(int wait_status);
