/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts and watches profd's helper processes, such as samplers and recorders. */
#pragma once

#include <event2/event.h>

#include "daemon/shared/control.h"

/* Opens a helper's executable: next to ours in a build tree, or else the installed one. Holding it
 * open keeps the helpers at our own release through an upgrade. Returns the descriptor. */
int helper_open_program(const char *name, Error *error);

typedef struct Helper Helper;

typedef struct HelperSpec {
    const char *name;
    int program_fd;
    const Job *job;
    int info_fd, stream_fd, emulator_fd, opener_fd, cgroup_fd, arena_fd, collector_fd, runtimes_fd,
        directory_fd; /* zero or less for none */

    /* Receives one message, and returns as message_receive() does. It must not drop the helper. */
    int (*on_message)(int socket, void *userdata);
    /* Called after the helper's last message. The Helper has been freed by then. */
    void (*on_exit)(bool succeeded, void *userdata);
    void *userdata;
} HelperSpec;

int helper_start(struct event_base *base, const HelperSpec *spec, Helper **ret);

/* Starts a helper that is not watched, so SPEC's callbacks are ignored. Returns its socket. */
int helper_spawn(const HelperSpec *spec, pid_t *ret_pid);

/* In these five functions, HELPER may be NULL. */
int helper_send(Helper *helper, const void *message, size_t size, int pass_fd);
void helper_hang_up(Helper *helper);
void helper_kill(Helper *helper);
uint64_t helper_private_bytes(const Helper *helper);
uint64_t helper_cpu_nsec(const Helper *helper);
/* Kills the helper. None of its callbacks is called after this. */
void helper_drop(Helper *helper);

/* Forgets the helpers that were dropped and have yet to exit. Call this before the event loop is
 * freed. */
void helpers_done(void);
