/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes signals and job control between profctl and its command, so that whoever holds profctl's
 * pid can treat it as the command's. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "common/base/macro.h"

typedef struct Relay {
    bool was_asked_to_end; /* by SIGINT, SIGTERM, SIGHUP or SIGQUIT */

    /* Private. */
    pid_t command, sentinel;
    int socket;   /* to the sentinel */
    int terminal; /* -1 unless the command may have it to itself */
} Relay;

/* Whether profctl leads a process group that it shares with no pipeline. Ask while it still has
 * its standard descriptors. */
bool relay_is_whole_job(void);

/* Blocks every signal, for good: a late Ctrl-C must cost neither the recording nor the exit
 * status. Call it before the command is let go. */
void relay_start(Relay *relay, pid_t command, bool is_whole_job);

/* Relays until the command has ended. Returns its wait status. */
int relay_until_exit(Relay *relay, struct rusage *ret_usage);

/* Has the default action of a signal happen to this process, whether it is blocked or not. */
void signal_self(int number);

/* Returns as fork() does. Each side gets its end of a socket in *RET_SOCKET. */
pid_t fork_with_socket(int *ret_socket);
