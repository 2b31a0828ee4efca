/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes the rings of recordings, and shows them to the BPF program.
 *
 * A change to the map of rings holds at once, but the call then waits some 20 ms for an RCU grace
 * period. So each change is made by a thread of its own, which nobody waits for. */
#pragma once

#include "daemon/collector/program.h"

/* CPU is that of an emulator's ring, or SAMPLER_RING. Replaces any ring that is there, and returns
 * the new one's descriptor. */
int ring_install(const BpfProgram *program, uint32_t recording, uint32_t cpu, uint64_t bytes);

/* Removes the sampler's ring and those of the first N_CPUS. It waits for the grace periods. */
void rings_remove(const BpfProgram *program, uint32_t recording, uint32_t n_cpus);
