/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes on the BPF program's records of usage, system calls, allocations and wake-ups. That
 * program has checked the owner's access, and whether the recording is paused. */
#pragma once

#include "daemon/sampler/pipeline.h"
#include "daemon/shared/collector-records.h"

/* RECORD is HEAD, decoded. */
void traced_sample_take(const CollectorSample *head, const PerfRecord *record, Pipeline *pipeline);

/* Handles any other such record, which has SIZE bytes. */
void traced_event_take(const CollectorRecord *record, size_t size, Pipeline *pipeline);

/* Passes on the totals in the collector's COUNTERS. */
void traced_totals_take(const CollectorCounters *counters, uint64_t lost_allocations, Buffer *out);
