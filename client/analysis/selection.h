/* The recordings that a command line names: ids, "last", files, or those that pass a filter. */
#pragma once

#include "client/analysis/filter.h"
#include "client/cli/options.h"
#include "client/control/remote.h"
#include "client/fleet/fleet.h"
#include "client/util/output.h"
#include "common/recording/reader.h"

/* Time on and off the CPU together. */
#define EVENT_WALL_TIME "wall-time"

typedef struct Source {
    char *name; /* a path, an id or "last" */
    bool is_file;
    size_t part;     /* of the fleet, from 1 */
    bool is_listed;  /* a filter found it, and the user did not name it */
    bool is_spared;  /* a filter found it, and it is pinned */
    bool is_deleted; /* since the filter found it */
} Source;

typedef struct Selection {
    Remote remote; /* connects only if it is needed */
    Fleet *fleet;  /* NULL unless a source is a part of one */
    VECTOR(Source) sources;
    size_t n_deleted;     /* of those */
    const char *grouping; /* see grouping.h; NULL for none */
    const char *event;    /* NULL: each recording's first */
    SampleFilter filter;
    DebugSearch *debug_search; /* NULL: no debug info is looked for */
    bool shows_inlined;
    uint64_t first_usec, covered_usec; /* of slices, within the filter's times */
} Selection;

/* With neither names nor a filter, it is "last". -EINVAL: wrong usage. -ENOMSG: nothing
 * passes the filter. *RET needs selection_done() even then. */
int selection_make(const Options *options, Selection *ret, Error *error);
/* Only what the options say about samples and debug info. The caller adds the sources. */
int selection_begin(const Options *options, Selection *ret, Error *error);
void selection_done(Selection *selection);
#define SELECTION_EMPTY ((Selection){ .remote.fd = -1 })

int selection_describe(Selection *selection, const Source *source, RecordingInfo *ret,
                       Error *error);
int selection_open(Selection *selection, const Source *source, RecordingReader **ret, Error *error);

/* Writes the recording's file, and does not commit OUTPUT. */
int selection_copy(Selection *selection, const Source *source, Output *output, Error *error);

/* Takes the CODE of a call about SOURCE. If that failed only because the recording has been deleted
 * since a filter found it, marks it, tells the user and returns true: it is to be skipped. */
bool selection_skip_deleted(Selection *selection, Source *source, int code);

/* Puts the source's name ahead of the message, and returns CODE. */
int source_blame(const Source *source, int code, Error *error);

/* For the commands that act on profd's own recordings. */
int selection_refuse_files(const Selection *selection, Error *error);
