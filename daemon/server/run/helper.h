/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts and watches the helper processes. */
#pragma once

#include <event2/event.h>

#include "daemon/shared/control.h"

/* Opens a helper's executable: next to ours in a build tree, or else the installed one. Held open,
 * it stays of our own release through an upgrade. Returns the descriptor. */
int helper_open_program(const char *name, Error *error);

typedef struct Helper Helper;

typedef struct HelperSpec {
    const char *name;
    int program_fd;
    const Job *job;
    int info_fd, stream_fd, emulator_fd, opener_fd, cgroup_fd, arena_fd, collector_fd,
        directory_fd; /* zero or less for none */

    /* Receives one message, and returns as message_receive() does. It must not drop the helper. */
    int (*on_message)(int socket, void *userdata);
    /* Comes after the last message. The helper is freed by then. */
    void (*on_exit)(bool succeeded, void *userdata);
    void *userdata;
} HelperSpec;

int helper_start(struct event_base *base, const HelperSpec *spec, Helper **ret);

/* Starts one that is not watched, and ignores the callbacks. Returns its socket. */
int helper_spawn(const HelperSpec *spec, pid_t *ret_pid);

/* All of these take NULL. */
int helper_send(Helper *helper, const void *message, size_t size, int pass_fd);
void helper_hang_up(Helper *helper);
void helper_kill(Helper *helper);
uint64_t helper_private_bytes(const Helper *helper);
uint64_t helper_cpu_nsec(const Helper *helper);
/* Kills it, and calls back no more. */
void helper_drop(Helper *helper);

/* Before the event loop is freed: forgets the helpers that were dropped and have yet to exit. */
void helpers_done(void);
