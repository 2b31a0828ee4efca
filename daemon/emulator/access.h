/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives the emulator access to processes' memory, with only the rights of the recording's owner. A
 * privileged open would race with a setuid exec. process_vm_readv() is tried first: unlike
 * /proc/PID/mem, a file that the target's user owns, it also lets the owner of a user namespace
 * read the processes of its sub-uids.
 *
 * With Yama's ptrace_scope at 1, only a process's ancestors may read it. `profctl record` is an
 * ancestor, and acts as a memory broker over a connection that profd has handed us: we send it an
 * O_PATH descriptor of /proc/PID/mem, and it sends that file back, open for reading. */
#pragma once

#include "daemon/emulator/shadow.h"

/* The /proc/PID/mem files that one thread has got from the broker. A zeroed cache is empty. */
typedef struct MemoryCache {
    Map by_pid;
} MemoryCache;

void memories_done(MemoryCache *memories);

/* Returns how to read the process, without checking it: the file may predate an exec, and without a
 * file process_vm_readv() may be refused. */
ProcessMemory memories_find(const MemoryCache *memories, uint32_t pid, uint32_t tid);

/* Finds out anew how the process can be read. Returns -EACCES if it may not be read, and another
 * error if it has exited. */
int memories_renew(MemoryCache *memories, uint32_t pid, uint32_t tid);

/* Takes over the connection of a Lend call, and answers it. */
void access_accept_broker(int connection);
