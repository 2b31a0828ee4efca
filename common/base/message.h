/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Messages of a fixed size over a Unix socket, each with at most one descriptor. */
#pragma once

#include "common/base/macro.h"

/* Sends a message without blocking. PASS_FD is a descriptor to send with it, or -1. */
int message_send(int socket, const void *message, size_t size, int pass_fd);
/* Like message_send(), but blocks until the socket has room. */
int message_send_blocking(int socket, const void *message, size_t size, int pass_fd);
/* Receives a message without blocking. Returns 1, or 0 if the peer has closed the socket, or
 * -EAGAIN. If RET_FD is NULL, any descriptor that came with the message is closed. */
int message_receive(int socket, void *message, size_t size, int *ret_fd);
/* Like message_receive(), but blocks until a message arrives or the peer closes the socket. */
int message_await(int socket, void *message, size_t size, int *ret_fd);
