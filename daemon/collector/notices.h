/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Handles the BPF program's notices to the collector, and keeps each process's route: the list of
 * recordings that get its sideband. Routes only spare the samplers work. Each sampler decides for
 * itself what its owner may see. */
#pragma once

#include "daemon/collector/collector.h"

void notices_take(CollectorState *collector);

/* The ids of the process's recordings, some of which may have ended. NULL if it has none. */
const IdVector *notices_route_of(const CollectorState *collector, uint32_t pid);

/* To be called after each round of sideband. A process's route outlasts it by one round. */
void notices_expire_routes(CollectorState *collector);
