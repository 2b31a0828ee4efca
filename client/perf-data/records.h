/* The kernel's records in a perf.data, unpacked and in order of time.
 *
 * perf copies each CPU's ring in turn, and marks the end of such a round. What is older than the
 * last record of one round has all been written by the end of the next. */
#pragma once

#include <zstd.h>

#include "client/perf-data/header.h"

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

/* Returns 1, or 0 at the end. *RET points into memory that lasts until the next call. */
int perf_records_next(PerfRecords *records, PerfRecord *ret, size_t *ret_event, Error *error);
void perf_records_done(PerfRecords *records);
