/* Opens processes' memory with the owner's rights alone. A privileged open would race a setuid
 * exec.
 *
 * At Yama's level 1 only a process's ancestors may open it. `profctl record` is one, and lends its
 * rights over a connection that profd has handed us: we send a path descriptor of /proc/PID/mem,
 * and it sends that file back, open. */
#pragma once

#include "common/base/map.h"

/* One thread's open files. A zeroed one is empty. */
typedef struct Memories {
    Map by_pid;
} Memories;

/* Both return a descriptor that MEMORIES keeps, or a negative errno. The first may give one that an
 * exec has outdated. */
int memories_find(const Memories *memories, uint32_t pid);
int memories_open(Memories *memories, uint32_t pid, uint32_t tid);

/* Takes over the connection of a Lend call, and answers it. */
void access_accept_lender(int connection);
