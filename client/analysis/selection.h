/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A selection is a list of recordings, with the events and the filter that say which of their
 * samples to read. client/sources/query.h makes one from what a user asked for. */
#pragma once

#include "client/analysis/filter.h"
#include "client/analysis/source.h"
#include "client/debuginfo/search.h"

/* A zeroed Selection is empty. */
typedef struct Selection {
    VECTOR(RecordingRef) recordings;
    size_t n_deleted; /* how many of `recordings` turned out to be deleted */
    Source *server;   /* profd or a fleet, which the selection owns; may be NULL */

    const char *event;    /* NULL for each recording's first event */
    const char *grouping; /* see grouping.h; NULL for none */
    SampleFilter filter;
    DebugSearch *debug_search; /* NULL: no debug info is looked for */
    bool shows_inlined, shows_full_names, folds_kernel;
    FrameChoice frames;
} Selection;

void selection_done(Selection *selection);

/* Appends a recording. The returned pointer is valid until the next call. */
RecordingRef *selection_add(Selection *selection, Source *source, const char *name);
void selection_clear(Selection *selection);

static inline bool selection_holds_sums(const Selection *selection)
{
    return selection->server && selection->server->holds_sums;
}

/* Call this for a recording that turned out not to exist. If it came from a listing, it has been
 * deleted since: this marks it, tells the user and returns true, and the caller skips it. Returns
 * false if the user named the recording. */
bool selection_skip_missing(Selection *selection, RecordingRef *ref);
