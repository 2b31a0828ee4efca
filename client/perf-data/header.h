/* What a perf.data says about itself. In a file that is in its header, and from a pipe in records.
 * Both may come from anyone. */
#pragma once

#include <stdio.h>

#include "client/perf-data/format.h"
#include "common/base/cursor.h"
#include "common/base/intern.h"
#include "common/pipeline/decode.h"
#include "common/recording/info.h"

typedef struct PerfEvent {
    struct perf_event_attr attr;
    PerfLayout layout;
    char *name; /* NULL if the file has none */
} PerfEvent;

/* A zeroed one is empty, and needs `info`. */
typedef struct PerfFacts {
    RecordingInfo *info; /* gets the host and the command */
    VECTOR(PerfEvent) events;
    bool is_stream;     /* as perf writes to a pipe */
    bool is_unfinished; /* perf was killed, so the data ends anywhere and no features follow */

    /* Private. */
    Map event_by_id;
    Interner paths;
    VECTOR(FileIdentity) build_ids; /* numbered as `paths` */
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

/* Empty if the file lists none. */
FileIdentity perf_facts_build_id(PerfFacts *facts, const char *path);
/* As `perf buildid-list`. */
void perf_facts_print_build_ids(const PerfFacts *facts, FILE *stream);

#define perf_damaged(error, what) error_set(error, -EBADMSG, "it is damaged or cut short, in " what)
