/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums a profile's samples by one key, such as the function, into a row for each of its values. */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

typedef enum HistogramKey {
    HISTOGRAM_FUNCTION,
    HISTOGRAM_LINE, /* code without line information gets a row for each function */
    HISTOGRAM_OBJECT,
    HISTOGRAM_SYSCALL, /* this and the next two go by a label on the stack */
    HISTOGRAM_PATH,
    HISTOGRAM_WAKER,
    HISTOGRAM_SOURCE,  /* by the file that the process compiles */
    HISTOGRAM_PROCESS, /* by name; a row's total includes the processes' descendants */
    HISTOGRAM_THREAD,
    HISTOGRAM_THREAD_NAME,
    HISTOGRAM_CPU,
    HISTOGRAM_GROUP, /* by host or label; see grouping.h */
    HISTOGRAM_USER,
    HISTOGRAM_UNIT,
    HISTOGRAM_CGROUP,
} HistogramKey;

typedef struct HistogramRow {
    Costs *by_event;
    const char *name; /* NULL for a CPU */
    uint32_t object;  /* for a function or an object; otherwise zero */
    uint32_t function, file, line;
    uint32_t processes; /* how many of this name have samples; `pid` is set if just one has */
    uint32_t pid, tid, cpu;
    uint32_t compiles;       /* of a source file */
    uint64_t peak_rss_bytes; /* of the largest process that compiles it */
    bool has_uid;
    uint32_t uid;
} HistogramRow;

/* The rows' names are valid as long as both the histogram and its profile exist. */
typedef struct Histogram {
    VECTOR(HistogramRow) rows;
    HistogramKey key;
    size_t n_events;
    Cost all[LIMIT_EVENTS];

    /* Private. */
    size_t event; /* the index of the event that is being added */
    Map row_by_code;
    Map counted; /* the (row, pid) pairs counted so far; a recording can list a process twice */
    Interner names;
    IdVector depths; /* by row: how often it is on the path being walked */
} Histogram;

/* Reads the whole profile. The rows are in no order. */
int histogram_profile(Profile *profile, HistogramKey key, Histogram *ret, Error *error);
void histogram_done(Histogram *histogram);

/* These build a histogram one recording at a time. Unlike with histogram_profile(), rows keep their
 * indexes, and `all` is not filled in. */
void histogram_begin(Profile *profile, HistogramKey key, Histogram *ret);
void histogram_add_recording(Histogram *histogram, Profile *profile);

/* Sorts the rows by descending self weight, or with BY_TOTAL by total weight. */
void histogram_sort(Histogram *histogram, bool by_total);

/* Removes the rows that have no samples, or whose total for the first event is below WEIGHT. */
void histogram_drop_below(Histogram *histogram, uint64_t weight);
