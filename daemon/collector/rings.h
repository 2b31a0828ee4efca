/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Creates the BPF ring buffers of recordings, and puts them in the BPF program's map of rings.
 *
 * A change to that map takes effect at once, but the call then waits some 20 ms for an RCU grace
 * period. So each change is made by a thread of its own, which nobody waits for. */
#pragma once

#include "daemon/collector/program.h"

/* CPU is that of an emulator's ring, or SAMPLER_RING. Replaces any ring that is there, and returns
 * the new one's descriptor. */
int ring_install(const BpfProgram *program, uint32_t recording, uint32_t cpu, uint64_t bytes);

/* Removes the sampler's ring, and the emulator's rings of the first N_CPUS. Blocks for the RCU
 * grace periods. */
void rings_remove(const BpfProgram *program, uint32_t recording, uint32_t n_cpus);
