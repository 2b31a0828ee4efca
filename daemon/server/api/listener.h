/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The listening socket: the one that systemd passed, or else our own. */
#pragma once

#include "daemon/server/api/server.h"

typedef struct Listener {
    Server *server;
    struct event *acceptor;
    struct event *pause;
    const char *path; /* the socket's path, if it is ours to remove */
} Listener;

/* PASSED_FD is systemd's socket, or -1. */
int listener_open(Listener *listener, Server *server, int passed_fd, const char *path,
                  Error *error);
/* LISTENER may also be zeroed, and never have been opened. */
void listener_close(Listener *listener);
