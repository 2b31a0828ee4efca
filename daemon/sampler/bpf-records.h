/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hands the collector's records to a pipeline: those of the BPF program, merged by time with the
 * sideband that the collector has queued. */
#pragma once

#include "daemon/sampler/membership.h"
#include "daemon/sampler/pipeline.h"

typedef struct QueuedRecord {
    uint64_t time;
    size_t position; /* in `bytes` */
} QueuedRecord;

/* A zeroed one is empty. */
typedef struct SidebandQueue {
    Buffer bytes; /* perf records, to which the caller appends */

    /* Private. */
    VECTOR(QueuedRecord) order;
    size_t next;
} SidebandQueue;

void sideband_queue_done(SidebandQueue *queue);

/* To be called after appending, and before any of the following. */
void sideband_queue_sort(SidebandQueue *queue);
/* Hands over the records up to TIME. */
void sideband_queue_release(SidebandQueue *queue, uint64_t time, Pipeline *pipeline);
/* Keeps only those that are yet to be handed over. */
void sideband_queue_compact(SidebandQueue *queue);

/* DATA is one record of the BPF program, aligned to 8 bytes. Returns its type. */
int bpf_record_take(const void *data, size_t size, Pipeline *pipeline);

void bpf_record_take_sleeper(const SleepingThread *thread, Pipeline *pipeline);
