/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums a profile by one key. */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

typedef enum HistogramKey {
    HISTOGRAM_FUNCTION,
    HISTOGRAM_LINE, /* or the function, where that is not known */
    HISTOGRAM_OBJECT,
    HISTOGRAM_PROCESS, /* all of one name; its total has their descendants too */
    HISTOGRAM_THREAD,
    HISTOGRAM_CPU,
    HISTOGRAM_GROUP, /* by the selection's grouping */
    HISTOGRAM_USER,
    HISTOGRAM_UNIT,
    HISTOGRAM_CGROUP,
} HistogramKey;

typedef struct HistogramRow {
    Costs *by_event;
    const char *name; /* NULL for a CPU */
    uint32_t object;  /* of a function or an object; zero if it has none */
    uint32_t function, file, line;
    uint32_t processes; /* of this name that have samples; `pid` is set if there is one */
    uint32_t pid, tid, cpu;
    bool has_uid;
    uint32_t uid;
} HistogramRow;

/* Names stay valid as long as both the histogram and its profile. */
typedef struct Histogram {
    VECTOR(HistogramRow) rows;
    HistogramKey key;
    size_t n_events;
    Cost all[LIMIT_EVENTS];

    /* Private. */
    size_t event; /* that is being added, from 0 */
    Map row_by_code;
    Map counted; /* by row and pid, of processes that can have several rows in the file */
    Interner names;
    IdVector depths; /* by row: how often it is on the path being walked */
} Histogram;

/* Reads the whole profile. The rows are in no order. */
int histogram_profile(Profile *profile, HistogramKey key, Histogram *ret, Error *error);
void histogram_done(Histogram *histogram);

/* The same a recording at a time. Rows then keep their places, and `all` is not filled in. */
void histogram_begin(Profile *profile, HistogramKey key, Histogram *ret);
void histogram_add_recording(Histogram *histogram, Profile *profile);

/* The heaviest first. */
void histogram_sort(Histogram *histogram, bool by_total);

/* By the first event's total. */
void histogram_drop_below(Histogram *histogram, uint64_t weight);
