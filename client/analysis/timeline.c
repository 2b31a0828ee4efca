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
    VECTOR_FOREACH(steps, &timeline->steps_of_rows)
        vector_free(steps);
    vector_free(&timeline->steps_of_rows);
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

uint32_t timeline_step_of_row(const Timeline *timeline, uint32_t recording, uint32_t row)
{
    if (recording >= timeline->steps_of_rows.n)
        return 0;

    const IdVector *steps = &timeline->steps_of_rows.items[recording];
    return row < steps->n ? steps->items[row] : 0;
}
