/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* At Yama's level 1 only a process's ancestors may read its memory. profctl is the ancestor of the
 * command that it records, so it opens that memory for the recording's emulator. */
#pragma once

#include "common/recording/info.h"

/* Starts a thread that serves the emulator until either ends. Fails if not even we may read PID. */
int memory_broker_start(const char *socket, uint64_t recording, pid_t pid, Error *error);
