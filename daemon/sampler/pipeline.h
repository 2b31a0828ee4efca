/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The pipeline processes records on their way to the recorder, wherever they come from: it applies
 * access checks and limits, sanitizes them and writes them out. A collector (collector.h) hands
 * them over in order of time, one round of reading after another. */
#pragma once

#include "daemon/sampler/calibration.h"
#include "daemon/sampler/off-cpu.h"
#include "daemon/sampler/process-tracker.h"
#include "daemon/sampler/stream-writer.h"
#include "daemon/sampler/task-access.h"
#include "daemon/shared/control.h"

typedef struct Sample {
    const PerfRecord *record;
    uint32_t event;     /* its index in the plan */
    Visibility allowed; /* how much of it the kernel lets the owner see */
    uint32_t uid;       /* or UID_UNKNOWN */
    bool is_transient;  /* its stack does not stay in place until the round ends */
} Sample;

typedef struct RateWindow {
    uint64_t second, samples;
    uint64_t n_skipped; /* samples skipped since the last one that was kept */
} RateWindow;

typedef struct Pipeline {
    const Job *job;
    uint64_t begin, end; /* only samples from `begin` up to `end` count */
    uint64_t time;       /* the time up to which records have arrived */
    bool is_paused;
    uint64_t paused_at, resumed_at; /* of the last pause */
    Texts syscall_names;            /* by key; each is NULL until it is needed */
    uint64_t lost_allocations;      /* of processes whose access was in doubt after a loss */

    Sanitizer sanitizer;
    TaskAccess access;       /* for a recording of processes */
    ProcessTracker tracker;  /* for a system-wide scope */
    OffCpu off_cpu;          /* unused while it has no sanitizer */
    Calibration calibration; /* corrects the coverage event; a collector may update it */
    StreamProgress progress;

    /* The event that coverage is computed from: the first clock, or else the first event. */
    uint32_t coverage_event;
    uint64_t weight, idle_weight; /* of that event's samples */
    uint64_t n_coverage_samples;

    /* Private. */
    StreamWriter writer;
    VECTOR(RateWindow) windows; /* by CPU and event */
    uint64_t branch_stacks, skipped_branch_stacks;
    uint64_t last_flush;
    unsigned full_rounds;
    int failure;
} Pipeline;

int pipeline_init(Pipeline *pipeline, const Job *job);

/* IS_BEHIND says that a ring was nearly full. */
void pipeline_begin_round(Pipeline *pipeline, bool is_behind);

void pipeline_add_sample(Pipeline *pipeline, const Sample *sample);

/* Adds the sample of a traced event, which is never thinned. Returns it, for the caller to complete
 * before anything else is added, or NULL if the owner may not see it. */
StreamSample *pipeline_add_traced_sample(Pipeline *pipeline, const Sample *sample);

/* Call this when all records up to NOW have been added. */
void pipeline_set_paused(Pipeline *pipeline, bool is_paused, uint64_t now);

/* The latest stretch of time whose samples count. */
static inline uint64_t pipeline_counts_from(const Pipeline *pipeline)
{
    return MAX(pipeline->begin, pipeline->resumed_at);
}

static inline uint64_t pipeline_counts_until(const Pipeline *pipeline)
{
    return pipeline->is_paused ? MIN(pipeline->paused_at, pipeline->end) : pipeline->end;
}

/* Returns how much of a sample the owner may see. Collectors call it for a thread that leaves its
 * CPU, and pass the result to the functions in off-cpu.h. */
Visibility pipeline_judge(Pipeline *pipeline, const Sample *sample);

/* Adds a sideband (non-sample) record that the kernel gives only if the owner may see it: one from
 * a per-task event, or from a system-wide scope. */
void pipeline_add_sideband(Pipeline *pipeline, const PerfRecord *record);

/* Call this when sideband records may have been missed; see task_access_note_gap(). */
void pipeline_note_gap(Pipeline *pipeline, bool has_missed_events);

/* Once this has returned, the round's records may be overwritten. */
void pipeline_end_round(Pipeline *pipeline, uint64_t time);

/* Sends the records that have waited long enough. Blocks while the recorder is behind, and fails
 * once the recorder is gone. */
int pipeline_send(Pipeline *pipeline, bool is_urgent);

/* Sends all waiting records, as pipeline_send() does, and then the totals in PROGRESS. */
int pipeline_report(Pipeline *pipeline, const StreamProgress *progress,
                    uint64_t lost_branch_stacks);
