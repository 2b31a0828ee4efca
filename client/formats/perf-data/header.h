/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a perf.data's metadata: the events, build-ids, host and command. A
 * file has them in its header, and perf's pipe format has them in records. Both are untrusted
 * input. */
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

/* perf adds a dummy event to collect the records that are not samples. */
static inline bool perf_event_is_dummy(const PerfEvent *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether the event's branch stacks hold call stacks, as with --call-graph lbr. */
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

/* Set `info`, and zero the rest. */
typedef struct PerfMetadata {
    RecordingInfo *info; /* gets the host and the command */
    VECTOR(PerfEvent) events;
    bool is_stream;     /* the data is in perf's pipe format */
    bool is_unfinished; /* perf was killed, so the data ends anywhere and no features follow */

    /* The same instant in nanoseconds since 1970, and on the records' clock. Both are zero unless
     * `perf record -k` was used. */
    uint64_t reference_realtime, reference_time;

    /* Private. */
    Map event_by_id;
    Interner paths;
    VECTOR(ListedBuildId) build_ids; /* numbered as `paths` */
} PerfMetadata;

/* Reads the header of the perf.data in FILE, and points *RET_DATA at its records. */
int perf_read_header(PerfMetadata *metadata, const void *file, size_t size, Cursor *ret_data,
                     Error *error);
/* Reads one of the records that perf adds to the kernel's into METADATA. Those with no useful
 * metadata are ignored. */
int perf_read_metadata_record(PerfMetadata *metadata, const struct perf_event_header *record,
                              Error *error);
void perf_metadata_done(PerfMetadata *metadata);

/* Decodes one of the kernel's records into *RET. Returns the index of its event. */
int perf_metadata_decode(const PerfMetadata *metadata, const struct perf_event_header *record,
                         PerfRecord *ret, Error *error);

/* Returns the index of the event that has this id, or -1. */
int perf_metadata_find_event(const PerfMetadata *metadata, uint64_t id);

/* Returns the build-id that the perf.data lists for PATH. The result is empty if it lists none, or
 * several, as for a path in two containers. */
FileIdentity perf_metadata_build_id(PerfMetadata *metadata, const char *path);
/* Lists PATH even if it has no build-id. */
void perf_metadata_add_path(PerfMetadata *metadata, const char *path);
/* Prints the build-ids as `perf buildid-list` does. */
void perf_metadata_print_build_ids(const PerfMetadata *metadata, FILE *stream);

#define perf_damaged(error, what) error_set(error, -EBADMSG, "it is damaged or cut short, in " what)
