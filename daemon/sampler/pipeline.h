/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happens to records on their way to the recorder, wherever they come from: access, limits,
 * sanitizing and output. A collector hands them over in order of time, round by round. */
#pragma once

#include "daemon/sampler/calibration.h"
#include "daemon/sampler/off-cpu.h"
#include "daemon/sampler/process-tracker.h"
#include "daemon/sampler/stream-writer.h"
#include "daemon/sampler/task-access.h"
#include "daemon/shared/control.h"

typedef struct Sample {
    const PerfRecord *record;
    uint32_t event;     /* in the plan */
    Visibility allowed; /* by the kernel */
    uint32_t uid;       /* or UID_UNKNOWN */
    bool is_fleeting;   /* its stack does not stay in place until the round ends */
} Sample;

typedef struct RateWindow {
    uint64_t second, samples;
    uint64_t n_skipped; /* since the last one that was kept */
} RateWindow;

typedef struct Pipeline {
    const Job *job;
    uint64_t begin, end; /* samples count from the one time up to the other */
    uint64_t time;       /* up to which records have come */
    Sanitizer sanitizer;
    TaskAccess access;       /* for a process */
    ProcessTracker tracker;  /* for a system-wide scope */
    OffCpu off_cpu;          /* unused while it has no sanitizer */
    Calibration calibration; /* of the gauge; unused unless the collector updates it */
    StreamProgress progress;

    uint32_t gauge; /* the event that coverage goes by: the first clock, or else the first */
    uint64_t weight, idle_weight; /* of the gauge's samples */
    uint64_t n_gauge_samples;

    /* Private. */
    StreamWriter writer;
    VECTOR(RateWindow) windows; /* by CPU and event */
    uint64_t branch_stacks, skipped_branch_stacks;
    uint64_t last_flush;
    unsigned full_rounds;
    int failure;
} Pipeline;

int pipeline_init(Pipeline *pipeline, const Job *job);

/* IS_BEHIND: a ring was nearly full. */
void pipeline_begin_round(Pipeline *pipeline, bool is_behind);

void pipeline_add_sample(Pipeline *pipeline, const Sample *sample);

/* Judges a sample of a thread that leaves its CPU, for the functions in off-cpu.h. */
Visibility pipeline_judge(Pipeline *pipeline, const Sample *sample);

/* For a record that the kernel gives only if the owner may see it: one of a per-task event, or of a
 * system-wide scope. */
void pipeline_add_sideband(Pipeline *pipeline, const PerfRecord *record);

/* For when sideband may have been missed; see task_access_note_gap(). */
void pipeline_note_gap(Pipeline *pipeline, bool has_missed_events);

/* Once this has returned, the round's records may be overwritten. */
void pipeline_end_round(Pipeline *pipeline, uint64_t time);

/* Sends the records that have waited long enough. Blocks while the recorder is behind, and fails
 * once it is gone. */
int pipeline_send(Pipeline *pipeline, bool is_urgent);

/* Sends all records in the same way, and then the totals in PROGRESS. */
int pipeline_report(Pipeline *pipeline, const StreamProgress *progress,
                    uint64_t lost_branch_stacks);
