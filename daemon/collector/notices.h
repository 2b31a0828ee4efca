/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Handles the BPF program's messages to the collector (notices), and keeps each process's route:
 * the list of recordings that get its sideband (its records of mappings and names). Routes only
 * spare the samplers work. Each sampler decides for itself what its owner may see. */
#pragma once

#include "daemon/collector/collector.h"

void notices_take(CollectorState *collector);

/* Returns the ids of the process's recordings, some of which may have ended, or NULL if it has
 * none. */
const IdVector *notices_route_of(const CollectorState *collector, uint32_t pid);

/* Call this after each round of reading the sideband. The route of a process that has exited is
 * kept for one more round. */
void notices_expire_routes(CollectorState *collector);
