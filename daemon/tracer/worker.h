/* One thread for each CPU, woken by that CPU's samples. It takes the CPU from the sampled thread,
 * whose memory therefore stays as it was while the trace is made. */
#pragma once

#include "daemon/shared/control.h"

/* Takes over RING_FD. The thread runs until the process ends. */
int worker_start(const SamplerJob *job, const TracerRing *ring, int ring_fd);
