/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The emulator's workers: a thread on each CPU that emulates the branch stacks of that CPU's
 * samples. A worker starts at its first sample, and ends when none has come for a while, so a
 * recording has threads only where its target runs. */
#pragma once

#include "daemon/shared/control.h"

/* Call this before entering the sandbox. Returns the WORKERS_FD of the other two functions. */
int workers_init(void);

/* Adds a worker for one CPU's ring. Takes over RING_FD. */
int workers_add(int workers_fd, const SamplerJob *job, const EmulatorRing *ring, int ring_fd);

/* Starts the dispatcher thread, which starts each worker when its ring has a sample. */
int workers_start(int workers_fd);
