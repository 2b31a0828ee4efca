/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Iterates over the kernel's records in a perf.data, decompressed and in time order.
 *
 * perf copies each CPU's ring buffer in turn, and marks the end of each such round. Every record
 * older than the newest of one round has been written by the end of the next. If only samples have
 * timestamps, as in our own exports, records come in file order. */
#pragma once

#include <zstd.h>

#include "client/formats/perf-data/header.h"
#include "client/formats/perf-data/versions.h"

typedef struct HeldRecord {
    uint64_t time, number;
    struct perf_event_header *raw;
} HeldRecord;

/* Set `metadata` and `data`, and zero the rest. */
typedef struct PerfRecords {
    PerfMetadata *metadata;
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

/* Returns 1 with the next record in *RET, or 0 at the end. *RET is valid until the next call. */
int perf_records_next(PerfRecords *records, const struct perf_event_header **ret, Error *error);
void perf_records_done(PerfRecords *records);

/* The results of a first pass over all records, which the import needs before it starts. */
typedef struct PerfSurvey {
    uint64_t first_time, last_time; /* over the records that have a timestamp */
    IdVector sampled;               /* by the index of an event: whether it has samples */
    FileVersions versions;
    Map code_ends; /* by a hash of path and identity */
} PerfSurvey;

/* Reads a whole perf.data. SURVEY needs perf_survey_done(), after a failure too. */
int perf_survey(const void *file, size_t size, PerfSurvey *survey, Error *error);
void perf_survey_done(PerfSurvey *survey);

/* Returns the offset at which the last code that is mapped of this file ends. MMAP may be only one
 * of the pieces into which mprotect() or madvise() have split it. */
uint64_t perf_survey_code_end(const PerfSurvey *survey, const char *path, const PerfMmap *mmap);
