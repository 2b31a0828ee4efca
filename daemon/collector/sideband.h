/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the sideband (the kernel's records of mappings and task names), and queues each record for
 * the recordings that it concerns. */
#pragma once

#include "daemon/collector/collector.h"

/* Queues all records that have been written so far, and handles the BPF program's notices. */
void sideband_read(CollectorState *collector);

/* Wakes the samplers whose deferred mappings are due. Returns whether any are still waiting. */
bool sideband_pass_deferred(CollectorState *collector);
