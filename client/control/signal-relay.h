/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes signals and job control between profctl and its command, so that whoever holds profctl's
 * pid can treat it as the command's. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "common/base/macro.h"

typedef struct Relay {
    bool was_asked_to_end; /* profctl got SIGINT, SIGTERM, SIGHUP or SIGQUIT */

    /* Private. */
    pid_t command, sentinel;
    int socket;   /* to the sentinel, a helper process that signal-relay.c explains */
    int terminal; /* /dev/tty if it may be handed over to the command; otherwise -1 */
} Relay;

/* Whether profctl leads its process group and is not part of a pipeline. Call this before the
 * standard descriptors are released. */
bool relay_is_whole_job(void);

/* Starts the relay, and blocks every signal permanently: a late Ctrl-C must lose neither the
 * recording nor the exit status. Call this before the command is allowed to exec. */
void relay_start(Relay *relay, pid_t command, bool is_whole_job);

/* Relays until the command has ended. Returns its wait status. */
int relay_until_exit(Relay *relay, struct rusage *ret_usage);

/* Raises a signal in this process with its default action, even if it is blocked. */
void signal_self(int number);

/* Forks, and returns what fork() does. Parent and child each get their end of a socket pair in
 * *RET_SOCKET. */
pid_t fork_with_socket(int *ret_socket);
