/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/timeline.h"

#include <stdlib.h>

void timeline_done(Timeline *timeline)
{
    VECTOR_FOREACH(step, &timeline->steps) {
        free(step->command);
        free(step->title);
    }
    vector_free(&timeline->steps);
    vector_free(&timeline->file_uses);
    interner_free(&timeline->sources);
    vector_free(&timeline->idle);
    vector_free(&timeline->starved);
    vector_free(&timeline->memory);
    vector_free(&timeline->pauses);
    vector_free(&timeline->own_intervals);
    interner_free(&timeline->names);
    map_free(&timeline->busy_slots);
    map_free(&timeline->queued_slots);
    map_free(&timeline->cpus_seen);
}
