/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/html/page.h"

#include <strings.h>

#include "client/analysis/build-samples.h"
#include "client/analysis/summary.h"
#include "client/analysis/timeline-steps.h"
#include "client/formats/html/payload.h"
#include "client/formats/html/sources.h"
#include "client/formats/json/comparison.h"
#include "client/formats/json/timeline.h"
#include "client/util/quality.h"

#define TIMELINE_PARTS 2000

/* More samples than this are summed in bins of time. */
#define SAMPLES_MAX 1500000

/* Those who get the page do not see our standard error. */
static void add_warnings(json_object *array, const RecordingInfo *info)
{
    _cleanup_(diagnostics_done) Diagnostics diagnostics = {};

    diagnose_quality(info, &diagnostics);
    VECTOR_FOREACH(diagnostic, &diagnostics)
        json_append(array, json_new_text(diagnostic->text));
}

static json_object *heading_of_page(const Profile *profile)
{
    _cleanup_free_ char *title = heading_title(profile), *totals = heading_totals(profile);
    _cleanup_free_ char *selected = heading_selected(profile);
    json_object *json = json_new_object(), *notes = json_new_array();

    if (selected)
        json_append(notes, json_new_text(selected));
    add_warnings(notes, &profile->info);
    json_set_text(json, "title", title);
    json_set_text(json, "totals", totals);
    json_set(json, "notes", notes);
    return json;
}

/* A thread that fails the filter is null, so that the page does not tell of it. */
static json_object *threads_to_json(const SampleTable *table, const Timeline *timeline)
{
    json_object *array = json_new_array();

    VECTOR_FOREACH(thread, &table->threads) {
        json_object *json = thread->is_shown ? json_new_object() : NULL;

        json_append(array, json);
        if (!json)
            continue;
        json_set_integer(json, "step",
                         timeline_step_of_row(timeline, thread->recording, thread->process));
        json_set_integer(json, "pid", thread->pid);
        json_set_integer(json, "tid", thread->tid);
        json_set_text(json, "name", thread->name);
        json_set_text(json, "program", thread->program);
        json_set_text(json, "group", thread->group);
        json_set_integer(json, "start", thread->start);
        json_set_integer(json, "end", thread->end);
    }
    return array;
}

static json_object *critical_path_to_json(const Build *build)
{
    _cleanup_vector_ CriticalPath parts = critical_path_parts(&build->jobs);
    json_object *array = json_new_array();

    VECTOR_FOREACH(part, &parts) {
        json_object *json = json_new_object();

        json_set_integer(json, "step", part->step);
        json_set_number(json, "start", timeline_seconds(&build->timeline, part->start));
        json_set_number(json, "end", timeline_seconds(&build->timeline, part->start + part->usec));
        json_append(array, json);
    }
    return array;
}

static json_object *timeline_of_page(const Build *build)
{
    const Timeline *timeline = &build->timeline;
    _cleanup_(findings_done) Findings findings = findings_make(build);
    json_object *json = json_new_object(), *steps = json_new_array();

    timeline_to_json(timeline, TIMELINE_PARTS, json);
    build_to_json(build, &findings, json);
    VECTOR_FOREACH(step, &timeline->steps)
        if (step->is_shown)
            json_append(steps, timeline_step_to_json(timeline, step));
    json_set_integer(json, "startUsec", timeline->offset_usec);
    json_set(json, "steps", steps);
    json_set(json, "criticalPath", critical_path_to_json(build));
    return json;
}

int page_write(Profile *profile, const SourcePaths *sources, FILE *stream, Error *error)
{
    _cleanup_(sample_table_done)
        SampleTable table = { sources ? FRAMES_BY_LINE : FRAMES_BY_FUNCTION, .has_all_events = true,
                              .bins.max_samples = SAMPLES_MAX };
    _cleanup_(build_done) Build build = {};
    bool has_times = !selection_holds_sums(profile->selection);

    if (strcasecmp(profile->selection->event ?: "", "all") == 0)
        profile->selection->event = NULL;
    if (!has_times) {
        profile->detail = DETAIL_STACK | DETAIL_PROCESS | (sources ? DETAIL_OFFSETS : 0);
        table.bins.width_usec = BIN_OF_ALL_TIME;
    }
    int r = has_times ? build_read_with_samples(profile, &build, &table, error)
                      : sample_table_read(&table, profile, error);
    if (r < 0)
        return r;

    _cleanup_json_ json_object *json = heading_of_page(profile);
    json_set(json, "threads", threads_to_json(&table, &build.timeline));
    if (has_times)
        json_set(json, "timeline", timeline_of_page(&build));
    if (sources)
        json_set(json, "sources", sources_to_json(sources, profile, &table));
    payload_write_page(json, &table, &profile->names, stream);
    return 0;
}

/* The table's first event is the side after, and its second the side before. */
static int read_sides(SampleTable *table, Profile *profile, Selection *before, Selection *after,
                      Error *error)
{
    profile_switch(profile, before);
    int r = sample_table_read(table, profile, error);
    if (r < 0)
        return r;

    _cleanup_vector_ Samples earlier = TAKE_VALUE(table->samples, (Samples){});
    profile_switch(profile, after);
    r = sample_table_read(table, profile, error);
    if (r < 0)
        return r;

    VECTOR_PUSH(&table->events, table->events.items[0]);
    VECTOR_FOREACH(sample, &earlier)
        sample->event = 2;
    VECTOR_APPEND(&table->samples, &earlier);
    return 0;
}

static json_object *comparison_of_page(const Comparison *comparison, const Profile *profile,
                                       const SampleTable *table)
{
    _cleanup_free_ uint32_t *indexes = payload_number_functions(table, &profile->names);
    json_object *json = comparison_to_json(profile, comparison, SIZE_MAX),
                *scales = json_new_array();
    json_object *rows = json_get(json, "rows", json_type_array);

    for (size_t i = 0; i < comparison->changes.n; i++)
        json_set_integer(json_object_array_get_idx(rows, i), "fn",
                         indexes[comparison->changes.items[i].function]);
    ARRAY_FOREACH(side, comparison->sides)
        json_append(scales, MUST(json_object_new_double(side->scale)));
    json_set(json, "scales", scales);
    json_set_boolean(json, "ofTotals", comparison->of_totals);
    return json;
}

int page_write_comparison(const Comparison *comparison, Profile *profile, Selection *before,
                          Selection *after, FILE *stream, Error *error)
{
    /* Two builds of a program may have different names, so stacks do not start with those. */
    _cleanup_(sample_table_done)
        SampleTable table = { .omits_threads = true, .bins.width_usec = BIN_OF_ALL_TIME };
    size_t n_deleted = before->n_deleted + after->n_deleted;

    int r = read_sides(&table, profile, before, after, error);
    if (r < 0)
        return r;
    if (before->n_deleted + after->n_deleted != n_deleted)
        return error_set(error, -EAGAIN, "a recording was deleted during the comparison");

    _cleanup_free_ char *title = must_asprintf("After: %s", comparison->sides[SIDE_AFTER].title);
    _cleanup_free_ char *base = must_asprintf("Before: %s", comparison->sides[SIDE_BEFORE].title);
    _cleanup_json_ json_object *json = json_new_object();
    json_object *notes = json_new_array();

    ARRAY_FOREACH(side, comparison->sides)
        add_warnings(notes, &side->info);
    json_set_text(json, "title", title);
    json_set_text(json, "totals", base);
    json_set(json, "notes", notes);
    json_set(json, "threads", json_new_array());
    json_set(json, "comparison", comparison_of_page(comparison, profile, &table));
    payload_write_page(json, &table, &profile->names, stream);
    return 0;
}
