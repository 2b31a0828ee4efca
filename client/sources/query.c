/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/sources/query.h"

#include <unistd.h>

#include "client/sources/daemon.h"
#include "client/sources/file.h"
#include "client/sources/fleet.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/cgroup-name.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/parse.h"

#define GAP_WORTH_TELLING_USEC (USEC_PER_SEC / 2)

static void add_listed_words(const Words *lists, Texts *words)
{
    VECTOR_FOREACH(list, lists)
        for (const char *at = skip_spaces(*list); *at; at = skip_spaces(at + (*at == ','))) {
            size_t length = strcspn(at, ","), kept = length;

            while (kept > 0 && at[kept - 1] == ' ')
                kept--;
            VECTOR_PUSH(words, MUST(strndup(at, kept)));
            at += length;
        }
}

/* A file stands for its build wherever that ran, and for any build that ran at its path. */
static void add_binary(Selection *selection, const char *name)
{
    _cleanup_(binary_freep) Binary *file = NULL;
    Texts *patterns = &selection->filter.binaries;

    VECTOR_PUSH(patterns, must_strdup(name));
    if (binary_open(name, &file) == 0) {
        VECTOR_PUSH(patterns, must_strdup(binary_identity(file)));
        VECTOR_PUSH(patterns, realpath(name, NULL) ?: must_strdup(name));
        VECTOR_PUSH(&selection->debug_search->index.roots, must_strdup(name));
    }
}

int query_prepare(const Query *query, Selection *ret, Error *error)
{
    SampleFilter *filter = &ret->filter;

    *ret = (Selection){ .event = query->event,
                        .grouping = query->grouping,
                        .debug_search = NEW(DebugSearch),
                        .shows_inlined = query->shows_inlined,
                        .shows_full_names = query->shows_full_names,
                        .folds_kernel = query->folds_kernel,
                        .frames = query->frames };

    ret->debug_search->downloader.limit_usec = query->debuginfod_usec;
    VECTOR_FOREACH(directory, &query->debug_directories) {
        if (access(*directory, R_OK) < 0)
            return error_set_errno(error, "cannot open %s: %m", *directory);
        VECTOR_PUSH(&ret->debug_search->index.roots, must_strdup(*directory));
    }

    filter->keeps_idle = query->keeps_idle;
    filter->has_uid = query->has_uid;
    filter->uid = query->uid;
    filter->unit = query->unit ? unit_name_complete(query->unit) : NULL;
    filter->from_usec = query->from_usec;
    filter->to_usec = query->to_usec;
    if (query->cpus)
        parse_cpu_list(query->cpus, &filter->cpus);
    add_listed_words(&query->processes, &filter->processes);
    add_listed_words(&query->threads, &filter->threads);
    VECTOR_FOREACH(name, &query->functions)
        VECTOR_PUSH(&filter->functions, must_strdup(*name));
    VECTOR_FOREACH(name, &query->binaries)
        add_binary(ret, *name);
    return query->cgroup ? cgroup_name_parse(query->cgroup, &filter->cgroup, error) : 0;
}

/* Moves to FILTER those parameters of LIST that are about samples, and not about recordings. */
static int split_filter(const Query *query, json_object *list, SampleFilter *filter, Error *error)
{
    bool is_always_on = json_get_boolean(list, "alwaysOn");
    bool cuts_named = query->reads_samples && query->names.n > 0;

    /* Where --user cannot mean the recordings' owner, it means that of the samples. */
    if (query->reads_samples && json_get(list, "owner", json_type_int) &&
        (is_always_on || query->names.n > 0)) {
        filter->has_uid = true;
        filter->uid = (uint32_t)json_get_integer(list, "owner");
        json_object_object_del(list, "owner");
    }
    if (is_always_on && json_get(list, "owner", json_type_int))
        return error_set(error, -EINVAL, "a slice has every user's samples; leave out --user");

    /* The times at which slices begin and end mean nothing to a user, so slices are cut too. */
    if (is_always_on || cuts_named) {
        filter->since_usec = json_get_integer(list, "sinceUsec");
        filter->until_usec = json_get_integer(list, "untilUsec");
    }
    if (cuts_named) {
        json_object_object_del(list, "sinceUsec");
        json_object_object_del(list, "untilUsec");
    }
    return 0;
}

/* Anything but a number or "last" is a path. */
static bool is_path(const char *name)
{
    uint64_t id;

    return parse_unsigned(name, UINT64_MAX, &id) == -EINVAL && strcasecmp(name, "last") != 0;
}

/* Writes an id or "last" as profd does. */
static char *normalize_name(const char *name)
{
    uint64_t id;

    if (parse_unsigned(name, UINT64_MAX, &id) == 0)
        return must_strdup(format_id(id).text);
    return must_strdup(strcasecmp(name, "last") == 0 ? "last" : name);
}

static void add_names(const Query *query, const Words *names, Selection *selection)
{
    selection->server = daemon_source_new(query->socket);
    VECTOR_FOREACH(name, names) {
        _cleanup_free_ char *normal = normalize_name(*name);

        selection_add(selection, is_path(*name) ? &file_source : selection->server, normal);
    }
}

/* The time that the listed recordings cover, within the filter's times. */
typedef struct ListedTime {
    Selection *selection;
    uint64_t first_usec, covered_usec;
} ListedTime;

static void add_listed(const RecordingInfo *info, void *userdata)
{
    ListedTime *listed = userdata;
    Selection *selection = listed->selection;
    RecordingRef *ref = selection_add(selection, selection->server, format_id(info->id).text);

    ref->is_listed = true;
    ref->is_pinned = info->is_pinned;

    uint64_t start = MAX(info->started_usec, selection->filter.since_usec);
    uint64_t end = MIN(info->started_usec + info_length_usec(info),
                       selection->filter.until_usec ?: UINT64_MAX);
    listed->first_usec = MIN(listed->first_usec ?: start, start);
    listed->covered_usec += end - MIN(end, start);
}

static void warn_about_gaps(const ListedTime *listed)
{
    const SampleFilter *filter = &listed->selection->filter;
    uint64_t start = filter->since_usec ?: listed->first_usec;
    uint64_t end = MIN(realtime_usec(), filter->until_usec ?: UINT64_MAX);

    if (end > start + listed->covered_usec + GAP_WORTH_TELLING_USEC)
        log_warning("the slices cover only %s of the %s since %s: profd was stopped or waiting, or "
                    "they have been removed; 'profctl list --always-on' shows them",
                    format_duration(listed->covered_usec).text, format_duration(end - start).text,
                    format_timestamp(start).text);
}

static int add_from_store(const Query *query, json_object *list, Selection *selection, Error *error)
{
    bool is_always_on = json_get_boolean(list, "alwaysOn");
    ListedTime listed = { .selection = selection };

    selection->server = daemon_source_new(query->socket);
    int r = remote_list(daemon_source_remote(selection->server), list, add_listed, &listed, error);
    if (r < 0)
        return r;
    if (selection->recordings.n == 0)
        return error_set(error, -ENOMSG, "%s",
                         is_always_on ? "no slice matches; 'profctl list --always-on' shows those "
                                        "there are, and 'profctl status' whether more are made"
                                      : "no recording matches; 'profctl list' shows what there is");

    if (query->reads_samples && is_always_on)
        warn_about_gaps(&listed);
    return 0;
}

static int choose_in_fleet(const Query *query, const Words *names, json_object *list, Fleet *fleet,
                           Error *error)
{
    _cleanup_(texts_free) Texts uuids = {};
    FleetCatalogQuery choice = { list, names->n > 0 ? &uuids : NULL,
                                 query->compares_runs ? FLEET_CATALOG_SHUFFLED
                                                      : FLEET_CATALOG_BY_GROUP,
                                 query->grouping };

    VECTOR_FOREACH(name, names) {
        _cleanup_free_ char *normal = normalize_name(*name);

        int r = fleet_catalog_resolve(&fleet->server, list, normal, &uuids, error);
        if (r < 0)
            return r;
    }
    return fleet_choose(fleet, &choice, error);
}

static int add_from_fleet(const Query *query, const Words *names, json_object *list,
                          Selection *selection, Error *error)
{
    Fleet *fleet = NULL;

    int r = fleet_open(&query->fleet, &fleet, error);
    if (r < 0)
        return r;

    selection->server = fleet_source_new(fleet);
    r = choose_in_fleet(query, names, list, fleet, error);
    if (r < 0)
        return r;

    /* A fleet cannot cut a slice. */
    if (names->n == 0)
        selection->filter.since_usec = selection->filter.until_usec = 0;
    for (size_t i = 0; i < fleet->parts.n; i++)
        selection_add(selection, selection->server, fleet->parts.items[i].title)->index = i;
    if (fleet->parts.n == 0)
        return error_set(error, -ENOMSG, "%s; 'profctl list --fleet' shows what there is",
                         fleet->n_counting > 0 ? "those recordings have counts and no samples"
                                               : "no recording in the fleet matches");
    return 0;
}

static size_t count_local_files(const Words *names)
{
    size_t n = 0;

    VECTOR_FOREACH(name, names)
        n += is_path(*name) && !is_uuid(*name);
    return n;
}

int query_select(const Query *query, Selection *ret, Error *error)
{
    _cleanup_json_ json_object *list = query->filter ? json_copy(query->filter) : json_new_object();
    const char *last = "last";
    Words names = query->names;

    int r = query_prepare(query, ret, error);
    if (r < 0)
        return r;
    r = split_filter(query, list, &ret->filter, error);
    if (r < 0)
        return r;

    /* Beside names, a host is no filter, but tells whose ids are meant. */
    bool has_filter =
        json_object_object_length(list) > (names.n > 0 && json_get_text(list, "host", NULL));
    if (has_filter && names.n > 0)
        return error_set(error, -EINVAL,
                         "name recordings, or select them with --label, --since, --until, --user "
                         "and --always-on, but not both");
    if (!has_filter && names.n == 0)
        names = (Words){ &last, 1, 1 };

    size_t n_files = count_local_files(&names);
    if (query->fleet.url && n_files == 0)
        return add_from_fleet(query, &names, list, ret, error);
    if (query->fleet.url && n_files < names.n)
        return error_set(error, -EINVAL,
                         "a file cannot be merged with a fleet's recordings, which may include it; "
                         "push it first");
    if (has_filter)
        return add_from_store(query, list, ret, error);

    add_names(query, &names, ret);
    return 0;
}
