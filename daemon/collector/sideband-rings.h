/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The perf rings through which the kernel reports mappings and task names (the sideband).
 *
 * All sideband events of a CPU share one ring, which wakes the collector only as it fills up. But a
 * binary must be opened before it is deleted, so a second ring, the doorbell, wakes it at any mmap.
 * Each such wake-up costs the task an interrupt. So while mappings keep coming, the collector mutes
 * the doorbells and polls. */
#pragma once

#include "daemon/collector/collector.h"

/* The main thread must call this, as the rings last only as long as the thread that opens them. */
int sideband_init(CollectorState *collector);

/* Sends the event's records to its CPU's ring. */
int sideband_connect(CollectorState *collector, const OpenEvent *event);

/* Mutes or unmutes the doorbells. Returns whether the rings must be read again soon. */
bool sideband_set_doorbells(CollectorState *collector);
