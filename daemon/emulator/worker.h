/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread on each CPU that makes the branch stacks of samples there. It starts at the first one,
 * and ends when none has come for a while, so a recording has threads only where its target runs.
 */
#pragma once

#include "daemon/shared/control.h"

/* Before the sandbox. Returns the descriptor that the other two take. */
int workers_init(void);

/* Takes over RING_FD. */
int workers_add(int workers_fd, const SamplerJob *job, const EmulatorRing *ring, int ring_fd);

/* Starts the thread that starts the others. */
int workers_start(int workers_fd);
