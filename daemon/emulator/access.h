/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reaches processes' memory with the owner's rights alone. A privileged open would race a setuid
 * exec. process_vm_readv() is tried first: unlike /proc/PID/mem, which is the target's file, it
 * also serves the owner of a user namespace for its sub-uids.
 *
 * At Yama's level 1 only a process's ancestors may read it. `profctl record` is one, and lends its
 * rights over a connection that profd has handed us: we send a path descriptor of /proc/PID/mem,
 * and it sends that file back, open. */
#pragma once

#include "daemon/emulator/shadow.h"

/* The files that one thread has been lent. A zeroed one is empty. */
typedef struct Memories {
    Map by_pid;
} Memories;

void memories_done(Memories *memories);

/* Gives a file that an exec may have outdated, or a way that may not be allowed. */
ProcessMemory memories_find(const Memories *memories, uint32_t pid, uint32_t tid);

/* Finds out anew how the process can be read. -EACCES: it cannot. */
int memories_renew(Memories *memories, uint32_t pid, uint32_t tid);

/* Takes over the connection of a Lend call, and answers it. */
void access_accept_broker(int connection);
