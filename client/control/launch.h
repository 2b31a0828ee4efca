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
    uint64_t usec, cpu_usec; /* the command's wall time; its CPU time, with waited-for children */
    bool was_interrupted;    /* profctl was asked to terminate, or a signal killed the command */
    int exec_error;          /* a negative errno if the command could not be run */
} Launch;

/* Forks a child that waits to exec COMMAND. Unless PRELOAD is NULL, it is the child's LD_PRELOAD.
 */
int launch_prepare(Launch *launch, const Words *command, const char *preload);

/* Ends the child that launch_prepare() made. */
void launch_cancel(Launch *launch);

/* Lets the child from launch_prepare() exec, waits for it, and returns its wait status. Logs an
 * error if COMMAND cannot be run. */
int launch_run(Launch *launch, const Words *command);

/* Replaces this process with COMMAND. If it cannot be run, reports that and returns the exit
 * status. */
int launch_in_place(const Words *command);

/* Converts a wait status to an exit status as a shell does: 128 plus the number for a signal. */
int launch_exit_status(int wait_status);

/* Ends this process by the signal that ended the command, if one did. */
void launch_repeat_signal(int wait_status);
