/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens a profiled process's memory on behalf of profd's branch stack emulator. With
 * kernel.yama.ptrace_scope=1, only a process's ancestors may read its memory, and profctl is the
 * ancestor of the command that it records. */
#pragma once

#include "common/recording/info.h"

/* Starts a thread that serves the emulator until the emulator or profctl exits. Fails if Yama
 * forbids even profctl to read the memory of PID. */
int memory_broker_start(const char *socket, uint64_t recording, pid_t pid, Error *error);
