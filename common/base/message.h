/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Messages of a fixed size over a Unix socket, each with at most one descriptor. */
#pragma once

#include "common/base/macro.h"

/* Does not block. PASS_FD may be -1. */
int message_send(int socket, const void *message, size_t size, int pass_fd);
/* Waits for room. */
int message_send_patiently(int socket, const void *message, size_t size, int pass_fd);
/* Returns 1, or 0 at the end of the socket, or -EAGAIN. Without RET_FD, descriptors are dropped. */
int message_receive(int socket, void *message, size_t size, int *ret_fd);
/* Waits for one. */
int message_await(int socket, void *message, size_t size, int *ret_fd);
