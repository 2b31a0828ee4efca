/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/selection.h"

#include "common/base/alloc.h"
#include "common/base/log.h"

RecordingRef *selection_add(Selection *selection, Source *source, const char *name)
{
    VECTOR_PUSH(&selection->recordings, { source, .name = must_strdup(name) });
    return &selection->recordings.items[selection->recordings.n - 1];
}

void selection_clear(Selection *selection)
{
    VECTOR_FOREACH(ref, &selection->recordings)
        free(ref->name);
    vector_free(&selection->recordings);
}

void selection_done(Selection *selection)
{
    selection_clear(selection);
    filter_done(&selection->filter);
    if (selection->debug_search)
        debug_search_done(selection->debug_search);
    free(selection->debug_search);
    if (selection->server)
        selection->server->free(selection->server);
    *selection = (Selection){};
}

bool selection_skip_missing(Selection *selection, RecordingRef *ref)
{
    if (!ref->is_listed)
        return false;

    log_info("recording %s was deleted just now, and is skipped", ref->name);
    ref->is_deleted = true;
    selection->n_deleted++;
    return true;
}
