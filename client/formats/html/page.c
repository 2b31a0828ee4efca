/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/html/page.h"

#include <inttypes.h>

#include "client/analysis/calltree.h"
#include "client/analysis/summary.h"
#include "client/analysis/timeline-reader.h"
#include "client/formats/json/comparison.h"
#include "client/formats/json/timeline.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

#define PLACEHOLDER "@DATA@"
#define TIMELINE_PARTS 1000

static const char template[] =
#include "client/formats/html/assets.inc"
    ;

/* Those who get the page do not see our standard error. */
static void add_warnings(json_object *array, const RecordingInfo *info)
{
    _cleanup_(diagnostics_done) Diagnostics diagnostics = {};

    diagnose_quality(info, &diagnostics);
    VECTOR_FOREACH(diagnostic, &diagnostics)
        json_append(array, json_new_text(diagnostic->text));
}

/* Takes over VALUE. Within a script element, nothing but "<" can start markup. */
static void write_json(json_object *value, FILE *stream)
{
    for (const char *at = json_format(value); *at; at++)
        if (*at == '<')
            fputs("\\u003c", stream);
        else
            putc_unlocked(*at, stream);
    json_object_put(value);
}

static void write_member(const char *key, json_object *value, FILE *stream)
{
    fprintf(stream, "\"%s\":", key);
    write_json(value, stream);
    fputs(",\n", stream);
}

static void write_functions(const Names *names, FILE *stream)
{
    fputs("\"functions\":[[\"all\",\"\",\"mark\"]", stream);
    for (uint32_t id = 1; id <= names->functions.n; id++) {
        const ProfileFunction *function = names_function(names, id);
        json_object *row = json_new_array();

        json_append(row, json_new_text(function->name));
        json_append(row, json_new_text(function->object ? function_object_name(names, id) : ""));
        json_append(row,
                    json_new_text(function->is_inlined ? "inlined"
                                                       : frame_traits(function->kind)->page_class));
        putc(',', stream);
        write_json(row, stream);
    }
    fputs("],\n", stream);
}

/* Times become microseconds, which are shorter to write. */
static uint64_t shorten(const Profile *profile, uint64_t weight)
{
    return profile_is_in_time(profile) ? (weight + NSEC_PER_USEC / 2) / NSEC_PER_USEC : weight;
}

typedef VECTOR(uint64_t) Weights;

/* Each node, a parent ahead of its children: depth, function, own weight, and any own weight of the
 * first side. */
static void write_nodes(const Profile *profile, const CallTree *tree, const Weights *before,
                        FILE *stream)
{
    const char *separator = "";

    fputs("\"nodes\":[", stream);
    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];
        uint64_t earlier = before && walk.id < before->n ? before->items[walk.id] : 0;

        if (walk.is_leaving)
            continue;
        fprintf(stream, "%s%u,%u,%" PRIu64, TAKE_VALUE(separator, ","), walk.depth, node->function,
                shorten(profile, node->self.weight - earlier));
        if (before)
            fprintf(stream, ",%" PRIu64, shorten(profile, earlier));
    }
    fputs("]", stream);
}

static void write_start(const Profile *profile, const char *title, const char *totals, FILE *stream)
{
    fwrite(template, 1, strstr(template, PLACEHOLDER) - template, stream);
    putc('{', stream);
    write_member("title", json_new_text(title), stream);
    write_member("totals", json_new_text(totals), stream);
    write_member("inTime", MUST(json_object_new_boolean(profile_is_in_time(profile))), stream);
    write_member("hasWaits",
                 MUST(json_object_new_boolean(profile_traits(profile)->has_thread_states)), stream);
}

static void write_end(const Profile *profile, CallTree *tree, const Weights *before, FILE *stream)
{
    calltree_sort_by_total(tree, &profile->names);
    write_functions(&profile->names, stream);
    write_nodes(profile, tree, before, stream);
    putc('}', stream);
    fputs(strstr(template, PLACEHOLDER) + strlen(PLACEHOLDER), stream);
}

static void write_timeline(const Timeline *timeline, FILE *stream)
{
    json_object *summary = json_new_object();
    const char *separator = "";

    timeline_to_json(timeline, TIMELINE_PARTS, summary);
    write_member("timeline", summary, stream);
    fputs("\"steps\":[", stream);
    VECTOR_FOREACH(step, &timeline->steps)
        if (step->is_shown) {
            fputs(TAKE_VALUE(separator, ",\n"), stream);
            write_json(timeline_step_to_json(timeline, step), stream);
        }
    fputs("],\n", stream);
}

/* The profile is read once for the timeline and once for the tree. If a recording is deleted in
 * between, both start over. */
static int read_timeline_and_tree(Profile *profile, Timeline *timeline, CallTree *tree,
                                  Error *error)
{
    for (;;) {
        int r = timeline_read(profile, timeline, error);
        if (r < 0)
            return r;
        timeline->offset_usec = 0; /* the page's axis starts at zero */

        size_t n_deleted = profile->selection->n_deleted;
        profile_rewind(profile);
        r = calltree_add_profile(tree, profile, error);
        if (r < 0 || profile->selection->n_deleted == n_deleted)
            return r;

        timeline_done(timeline);
        calltree_done(tree);
        profile_rewind(profile);
    }
}

int page_write(Profile *profile, FILE *stream, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = { .marks_thread_states = true };
    _cleanup_(timeline_done) Timeline timeline = {};
    bool has_timeline = !selection_holds_sums(profile->selection);

    int r = has_timeline ? read_timeline_and_tree(profile, &timeline, &tree, error)
                         : calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *title = heading_title(profile), *totals = heading_totals(profile);
    _cleanup_free_ char *selected = heading_selected(profile);
    json_object *notes = json_new_array();

    if (selected)
        json_append(notes, json_new_text(selected));
    add_warnings(notes, &profile->info);
    write_start(profile, title, totals, stream);
    write_member("notes", notes, stream);
    if (has_timeline)
        write_timeline(&timeline, stream);
    write_end(profile, &tree, NULL, stream);
    return 0;
}

static json_object *describe_comparison(const Comparison *comparison, const Profile *profile)
{
    json_object *json = comparison_to_json(profile, comparison, SIZE_MAX),
                *sides = json_new_array();

    ARRAY_FOREACH(side, comparison->sides) {
        json_object *one = json_new_object();

        json_set(one, "scale", MUST(json_object_new_double(side->scale)));
        json_set_integer(one, "grain", shorten(profile, (uint64_t)side->sample_weight));
        json_append(sides, one);
    }
    json_set(json, "sides", sides);
    json_set_number(json, "deviations", comparison->deviations);
    return json;
}

int page_write_comparison(const Comparison *comparison, Profile *profile, Selection *before,
                          Selection *after, FILE *stream, Error *error)
{
    /* Two builds of a program may have different names. */
    _cleanup_(calltree_done)
        CallTree tree = { .omits_processes = true, .marks_thread_states = true };
    _cleanup_vector_ Weights weights = {};
    size_t n_deleted = before->n_deleted + after->n_deleted;

    profile_switch(profile, before);
    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;
    VECTOR_FOREACH(node, &tree.nodes)
        VECTOR_PUSH(&weights, node->self.weight);

    profile_switch(profile, after);
    r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;
    if (before->n_deleted + after->n_deleted != n_deleted)
        return error_set(error, -EAGAIN, "a recording was deleted during the comparison");

    _cleanup_free_ char *title = must_asprintf("After: %s", comparison->sides[SIDE_AFTER].title);
    _cleanup_free_ char *base = must_asprintf("Before: %s", comparison->sides[SIDE_BEFORE].title);
    json_object *notes = json_new_array();

    ARRAY_FOREACH(side, comparison->sides)
        add_warnings(notes, &side->info);
    write_start(profile, title, base, stream);
    write_member("notes", notes, stream);
    write_member("comparison", describe_comparison(comparison, profile), stream);
    write_end(profile, &tree, &weights, stream);
    return 0;
}
