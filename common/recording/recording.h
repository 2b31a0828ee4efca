/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's description and tables, in memory. Its samples are read separately, one segment
 * (segment.h) at a time. */
#pragma once

#include "common/recording/info.h"
#include "common/recording/rows.h"

/* In each table, the row with id N is at index N - 1. Whoever fills in a Recording owns the rows'
 * strings. */
typedef struct Recording {
    RecordingInfo info;
    VECTOR(EventRow) events;
    VECTOR(RateRow) rates;
    CountRows counts; /* the last reading of each event and CPU, in order of CPU */
    VECTOR(ProblemRow) problems;
    VECTOR(BinaryRow) binaries;
    VECTOR(ProgramHeaderRow) program_headers;
    VECTOR(ProcessRow) processes;
    VECTOR(ThreadRow) threads;
    VECTOR(PauseRow) pauses;
    VECTOR(UsageRow) usage;     /* loaded with the processes' arguments */
    VECTOR(HistoryRow) history; /* the same; in order of time */
    uint64_t last_time;         /* the time of the latest sample, in microseconds since the start */

    /* If not zero, the recording is the sum of this many recordings. Each of its samples then
     * stands for several, and its pids and tids are zero. */
    uint64_t n_summed;
} Recording;

void recording_done(Recording *recording);

/* Whether ROW is a later row of its parent's process, as after an exec, and not a new process. */
static inline bool process_row_continues(const Recording *recording, const ProcessRow *row)
{
    return row->parent && recording->processes.items[row->parent - 1].pid == row->pid;
}
