/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hands profd-collector's records to the pipeline (pipeline.h): those of the BPF program, merged by
 * time with the sideband (records of mappings and task names) that the collector has queued. */
#pragma once

#include "daemon/sampler/membership.h"
#include "daemon/sampler/pipeline.h"

typedef struct QueuedRecord {
    uint64_t time;
    size_t position; /* in `bytes` */
} QueuedRecord;

/* A zeroed SidebandQueue is empty. */
typedef struct SidebandQueue {
    Buffer bytes; /* perf records, to which the caller appends */

    /* Private. */
    VECTOR(QueuedRecord) order;
    size_t next;
} SidebandQueue;

void sideband_queue_done(SidebandQueue *queue);

/* Call this after appending to `bytes`, and before releasing or compacting the queue. */
void sideband_queue_sort(SidebandQueue *queue);
/* Hands the queued records up to TIME to the pipeline. */
void sideband_queue_release(SidebandQueue *queue, uint64_t time, Pipeline *pipeline);
/* Drops the records that have been handed to the pipeline. */
void sideband_queue_compact(SidebandQueue *queue);

/* Hands one record of the BPF program to the pipeline, and returns its type. DATA is aligned to 8
 * bytes. */
int bpf_record_take(const void *data, size_t size, Pipeline *pipeline);

void bpf_record_take_sleeping_thread(const SleepingThread *thread, Pipeline *pipeline);
