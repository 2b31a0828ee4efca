/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a perf.data says about itself. In a file that is in its header, and from a pipe in records.
 * Both may come from anyone. */
#pragma once

#include <stdio.h>

#include "client/formats/perf-data/format.h"
#include "common/base/cursor.h"
#include "common/base/intern.h"
#include "common/perf/decode.h"
#include "common/recording/info.h"

typedef struct PerfEvent {
    struct perf_event_attr attr;
    PerfLayout layout;
    char *name; /* NULL if the file has none */
} PerfEvent;

/* perf adds it for the records that are not samples. */
static inline bool perf_event_is_dummy(const PerfEvent *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* As from --call-graph lbr. */
static inline bool perf_event_has_call_stacks(const PerfEvent *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
           (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* What the file's table of build-ids has for one path. */
typedef struct ListedBuildId {
    FileIdentity last;
    bool has_others;
} ListedBuildId;

/* A zeroed one is empty, and needs `info`. */
typedef struct PerfFacts {
    RecordingInfo *info; /* gets the host and the command */
    VECTOR(PerfEvent) events;
    bool is_stream;     /* as perf writes to a pipe */
    bool is_unfinished; /* perf was killed, so the data ends anywhere and no features follow */

    /* One moment, in nanoseconds since 1970 and by the records' clock. Zero without `perf record
     * -k`. */
    uint64_t reference_realtime, reference_time;

    /* Private. */
    Map event_by_id;
    Interner paths;
    VECTOR(ListedBuildId) build_ids; /* numbered as `paths` */
} PerfFacts;

/* *RET_DATA is where the records are. */
int perf_read_header(PerfFacts *facts, const void *file, size_t size, Cursor *ret_data,
                     Error *error);
/* One of perf's own records. Those that tell nothing are skipped. */
int perf_read_fact(PerfFacts *facts, const struct perf_event_header *record, Error *error);
void perf_facts_done(PerfFacts *facts);

/* Returns the index of the record's event. */
int perf_facts_decode(const PerfFacts *facts, const struct perf_event_header *record,
                      PerfRecord *ret, Error *error);

/* Returns the index of the event that has this id, or -1. */
int perf_facts_find_event(const PerfFacts *facts, uint64_t id);

/* Empty if the file lists none, or several, as for a path in two containers. */
FileIdentity perf_facts_build_id(PerfFacts *facts, const char *path);
/* As `perf buildid-list`. */
void perf_facts_print_build_ids(const PerfFacts *facts, FILE *stream);

#define perf_damaged(error, what) error_set(error, -EBADMSG, "it is damaged or cut short, in " what)
