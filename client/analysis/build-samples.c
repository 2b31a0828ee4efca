/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/build-samples.h"

/* However many samples there are, the time is cut into at least this many bins. */
#define BINS_MIN 200

/* Findings and stretches can be about a step that is not shown, such as a parent. */
static void forget_hidden_steps(Timeline *timeline)
{
    VECTOR_FOREACH(step, &timeline->steps) {
        if (step->is_shown)
            continue;
        free(TAKE_PTR(step->command));
        free(step->title);
        step->name = "[filtered out]";
        step->title = must_strdup(step->name);
        step->source = 0;
    }
}

/* If a recording is deleted between the two readings, both start over. */
int build_read_with_samples(Profile *profile, Build *build, SampleTable *table, Error *error)
{
    Timeline *timeline = &build->timeline;
    SampleTable settings = *table;

    profile->lists_every_event = table->has_all_events;
    for (;;) {
        int r = build_read(profile, build, error);
        if (r < 0)
            return r;

        forget_hidden_steps(timeline);

        size_t n_deleted = profile->selection->n_deleted;
        table->origin_usec =
            timeline->origin_usec - MIN(timeline->origin_usec, timeline->offset_usec);
        table->bins.max_width_usec = timeline->length / BINS_MIN;
        profile_rewind(profile);
        r = sample_table_read(table, profile, error);
        if (r < 0 || profile->selection->n_deleted == n_deleted)
            return r;

        build_done(build);
        sample_table_done(table);
        *table = settings;
        profile_rewind(profile);
    }
}
