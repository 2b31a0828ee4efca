/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's records in a perf.data, unpacked and in order of time.
 *
 * perf copies each CPU's ring in turn, and marks the end of such a round. What is older than the
 * last record of one round has all been written by the end of the next. Where only samples have
 * times, as in our own exports, the order is that of the file. */
#pragma once

#include <zstd.h>

#include "client/formats/perf-data/header.h"
#include "client/formats/perf-data/versions.h"

typedef struct HeldRecord {
    uint64_t time, number;
    struct perf_event_header *raw;
} HeldRecord;

/* A zeroed one needs `facts` and `data`. */
typedef struct PerfRecords {
    PerfFacts *facts;
    Cursor data;

    /* Private. */
    ZSTD_DStream *unpacker;
    ZSTD_inBuffer packed;
    bool has_more_packed;
    Buffer plain;
    size_t plain_used;

    VECTOR(HeldRecord) held;
    size_t n_ready, n_taken, held_bytes;
    uint64_t n_read, newest, newest_of_last_round;
} PerfRecords;

/* Returns 1, or 0 at the end. *RET lasts until the next call. */
int perf_records_next(PerfRecords *records, const struct perf_event_header **ret, Error *error);
void perf_records_done(PerfRecords *records);

/* What has to be known of all the records before the first is used. */
typedef struct PerfSurvey {
    uint64_t first_time, last_time; /* of those that have one */
    IdVector sampled;               /* by the index of an event: whether it has samples */
    FileVersions versions;
} PerfSurvey;

/* Reads a whole perf.data. SURVEY needs perf_survey_done(), after a failure too. */
int perf_survey(const void *file, size_t size, PerfSurvey *survey, Error *error);
void perf_survey_done(PerfSurvey *survey);
