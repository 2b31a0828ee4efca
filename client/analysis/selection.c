#include "client/analysis/selection.h"

#include <strings.h>
#include <sys/mman.h>

#include "client/analysis/grouping.h"
#include "client/util/format.h"
#include "common/base/cgroup-name.h"
#include "common/base/clock.h"
#include "common/base/credentials.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/parse.h"

#define GAP_WORTH_TELLING_USEC (USEC_PER_SEC / 2)

static void add_name(Selection *selection, const char *name)
{
    uint64_t id;

    int r = parse_unsigned(name, UINT64_MAX, &id);
    if (r == 0)
        VECTOR_PUSH(&selection->sources, { .name = must_strdup(format_id(id).text) });
    else if (strcasecmp(name, "last") == 0)
        VECTOR_PUSH(&selection->sources, { .name = must_strdup("last") });
    else
        VECTOR_PUSH(&selection->sources, { .name = must_strdup(name), .is_file = r != -ERANGE });
}

static void add_listed(const RecordingInfo *info, void *userdata)
{
    Selection *selection = userdata;

    VECTOR_PUSH(&selection->sources, { .name = must_strdup(format_id(info->id).text),
                                       .is_listed = true,
                                       .is_spared = info->is_pinned });

    uint64_t start = MAX(info->started_usec, selection->filter.since_usec);
    uint64_t end = MIN(info->started_usec + info_length_usec(info),
                       selection->filter.until_usec ?: UINT64_MAX);
    selection->first_usec = MIN(selection->first_usec ?: start, start);
    selection->covered_usec += end - MIN(end, start);
}

static void warn_about_gaps(const Selection *selection)
{
    uint64_t start = selection->filter.since_usec ?: selection->first_usec;
    uint64_t end = MIN(realtime_usec(), selection->filter.until_usec ?: UINT64_MAX);

    if (end > start + selection->covered_usec + GAP_WORTH_TELLING_USEC)
        log_warning("the slices cover only %s of the %s since %s: profd was stopped or waiting, or "
                    "they have been removed; 'profctl list --always-on' shows them",
                    format_duration(selection->covered_usec).text,
                    format_duration(end - start).text, format_timestamp(start).text);
}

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
    _cleanup_(elf_file_freep) ElfFile *file = elf_file_open(name);
    Texts *patterns = &selection->filter.binaries;

    VECTOR_PUSH(patterns, must_strdup(name));
    if (file) {
        VECTOR_PUSH(patterns, elf_file_identity(file));
        VECTOR_PUSH(patterns, realpath(name, NULL) ?: must_strdup(name));
        VECTOR_PUSH(&selection->debug_search->index.roots, must_strdup(name));
    }
}

int selection_begin(const Options *options, Selection *ret, Error *error)
{
    SampleFilter *filter = &ret->filter;

    *ret = (Selection){ .remote = remote_make(options->socket),
                        .event = options->event
                                     ?: options->off_cpu ? EVENT_WALL_TIME
                                                         : NULL,
                        .grouping = is_grouping(options->by) ? options->by : NULL,
                        .debug_search = NEW(DebugSearch),
                        .shows_inlined = options->inlined };

    ret->debug_search->downloader.limit_usec = options->debuginfod_usec;
    VECTOR_FOREACH(directory, &options->debug_directories) {
        if (access(*directory, R_OK) < 0)
            return error_set_errno(error, "cannot open %s: %m", *directory);
        VECTOR_PUSH(&ret->debug_search->index.roots, must_strdup(*directory));
    }

    filter->from_usec = options->from_usec;
    filter->to_usec = options->to_usec;
    if (options->cpus)
        parse_cpu_list(options->cpus, &filter->cpus);
    add_listed_words(&options->processes, &filter->processes);
    add_listed_words(&options->threads, &filter->threads);
    VECTOR_FOREACH(name, &options->functions)
        VECTOR_PUSH(&filter->functions, must_strdup(*name));
    VECTOR_FOREACH(name, &options->binaries)
        add_binary(ret, *name);
    return 0;
}

static int make_filter(const Options *options, SampleFilter *filter, Error *error)
{
    json_object *list = options->filter;
    bool is_always_on = json_get_boolean(list, "alwaysOn");
    bool cuts_named = options->reads_samples && options->arguments.n > 0;

    filter->keeps_idle = options->idle;
    filter->has_uid = options->has_uid;
    filter->uid = (uint32_t)options->uid;
    filter->unit = options->unit ? unit_name_complete(options->unit) : NULL;

    /* Where --user cannot mean the recordings' owner, it means that of the samples. */
    if (options->reads_samples && json_get(list, "owner", json_type_int) &&
        (is_always_on || options->arguments.n > 0)) {
        filter->has_uid = true;
        filter->uid = (uint32_t)json_get_integer(list, "owner");
        json_object_object_del(list, "owner");
    }
    if (is_always_on && json_get(list, "owner", json_type_int))
        return error_set(error, -EINVAL, "a slice has every user's samples; leave out --user");

    /* Where a slice ends is of no interest to anyone. */
    if (is_always_on || cuts_named) {
        filter->since_usec = json_get_integer(list, "sinceUsec");
        filter->until_usec = json_get_integer(list, "untilUsec");
    }
    if (cuts_named) {
        json_object_object_del(list, "sinceUsec");
        json_object_object_del(list, "untilUsec");
    }
    return options->cgroup ? cgroup_name_parse(options->cgroup, &filter->cgroup, error) : 0;
}

static bool is_local_file(const Source *source)
{
    return source->is_file && !is_uuid(source->name);
}

/* Replaces the names, or else the filter, by the fleet's parts. Files are left as they are. */
static int add_fleet(const Options *options, Selection *selection, Error *error)
{
    _cleanup_(texts_free) Texts names = {}, uuids = {};
    FleetCatalogQuery query = { options->filter, selection->sources.n > 0 ? &uuids : NULL,
                                options->compares_runs ? FLEET_CATALOG_SHUFFLED
                                                       : FLEET_CATALOG_BY_GROUP,
                                selection->grouping };
    SampleFilter *filter = &selection->filter;

    VECTOR_FOREACH(source, &selection->sources)
        if (is_local_file(source) != is_local_file(selection->sources.items))
            return error_set(error, -EINVAL,
                             "a file cannot be merged with a fleet's recordings, which may include "
                             "it; push it first");
    if (selection->sources.n > 0 && is_local_file(selection->sources.items))
        return 0;

    VECTOR_FOREACH(source, &selection->sources)
        VECTOR_PUSH(&names, source->name);
    selection->sources.n = 0;

    int r = fleet_open(options, &selection->fleet, error);
    for (size_t i = 0; r == 0 && i < names.n; i++)
        r = fleet_catalog_resolve(&selection->fleet->server, options->filter, names.items[i],
                                  &uuids, error);
    r = r ?: fleet_choose(selection->fleet, &query, error);
    if (r < 0)
        return r;

    /* A fleet cannot cut a slice. */
    if (!query.uuids)
        filter->since_usec = filter->until_usec = 0;
    for (size_t i = 0; i < selection->fleet->parts.n; i++)
        VECTOR_PUSH(&selection->sources,
                    { .name = must_strdup(selection->fleet->parts.items[i].title), .part = i + 1 });
    if (selection->fleet->parts.n == 0)
        return error_set(error, -ENOMSG, "%s; 'profctl list --fleet' shows what there is",
                         selection->fleet->n_counting > 0
                             ? "those recordings have counts and no samples"
                             : "no recording in the fleet matches");
    return 0;
}

int selection_make(const Options *options, Selection *ret, Error *error)
{
    int r = selection_begin(options, ret, error) ?: make_filter(options, &ret->filter, error);
    if (r < 0)
        return r;

    /* A host also tells whose ids are meant. */
    bool has_filter = json_object_object_length(options->filter) >
                      (options->arguments.n > 0 && json_get_text(options->filter, "host", NULL));
    if (has_filter && options->arguments.n > 0)
        return error_set(error, -EINVAL,
                         "name recordings, or select them with --label, --since, --until, "
                         "--user and --always-on, but not both");

    VECTOR_FOREACH(name, &options->arguments)
        add_name(ret, *name);
    if (!has_filter && options->arguments.n == 0)
        add_name(ret, "last");
    if (options->fleet)
        return add_fleet(options, ret, error);

    r = has_filter ? remote_list(&ret->remote, options->filter, add_listed, ret, error) : 0;
    if (r == 0 && ret->sources.n == 0)
        return error_set(error, -ENOMSG, "%s",
                         json_get_boolean(options->filter, "alwaysOn")
                             ? "no slice matches; 'profctl list --always-on' shows those there "
                               "are, and 'profctl status' whether more are made"
                             : "no recording matches; 'profctl list' shows what there is");
    if (r == 0 && options->reads_samples && json_get_boolean(options->filter, "alwaysOn"))
        warn_about_gaps(ret);
    return r;
}

void selection_done(Selection *selection)
{
    VECTOR_FOREACH(source, &selection->sources)
        free(source->name);
    vector_free(&selection->sources);
    filter_done(&selection->filter);
    if (selection->debug_search)
        debug_search_done(selection->debug_search);
    free(TAKE_PTR(selection->debug_search));
    remote_close(&selection->remote);
    fleet_freep(&selection->fleet);
    selection->fleet = NULL;
}

int source_blame(const Source *source, int code, Error *error)
{
    return error_set(error, code == -EINVAL ? -EIO : code, "%s%s: %s",
                     source->is_file ? "" : "recording ", source->name, error->message);
}

bool selection_skip_deleted(Selection *selection, Source *source, int code)
{
    if (code != -ENOENT || !source->is_listed)
        return false;

    log_info("recording %s was deleted just now, and is skipped", source->name);
    source->is_deleted = true;
    selection->n_deleted++;
    return true;
}

static int open_file(const Source *source, Error *error)
{
    int fd = open(source->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        return fd;

    /* It may be a fleet's URL in the wrong place. */
    int r = negative_errno();
    _cleanup_free_ char *name = mask_credentials(source->name);
    if (r == -ENOENT && !strchr(name, '/'))
        return error_set(
            error, r, "'%s' not found: a recording is an id, 'last' or the path of a file", name);
    return error_set(error, r, "cannot open %s: %m", name);
}

int selection_open(Selection *selection, const Source *source, RecordingReader **ret, Error *error)
{
    if (source->part) {
        *ret = fleet_read_part(selection->fleet, source->part - 1);
        return 0;
    }

    _cleanup_(info_done) RecordingInfo known = {};
    _cleanup_close_ int fd =
        source->is_file ? open_file(source, error) : memfd_create("recording", MFD_CLOEXEC);
    if (fd < 0)
        return source->is_file ? fd : error_set_errno(error, "cannot hold a recording: %m");

    int r = source->is_file ? 0 : remote_fetch(&selection->remote, source->name, fd, &known, error);
    if (r < 0)
        return r;

    r = reader_open(fd, ret, error);
    if (r < 0)
        return source_blame(source, r, error);

    /* profd can learn these after the file is closed. */
    if (known.state != RECORDING_RUNNING) {
        (*ret)->info.state = known.state;
        (*ret)->info.exit_status = known.exit_status;
        (*ret)->info.ended_usec = known.ended_usec;
        memcpy((*ret)->info.limit, known.limit, sizeof known.limit);
    }
    return 0;
}

int selection_describe(Selection *selection, const Source *source, RecordingInfo *ret, Error *error)
{
    _cleanup_(reader_freep) RecordingReader *reader = NULL;

    if (!source->is_file)
        return remote_call_id(&selection->remote, "Show", source->name, ret, error);

    int r = selection_open(selection, source, &reader, error);
    if (r == 0)
        *ret = TAKE_VALUE(reader->info, (RecordingInfo){});
    return r;
}

static int check_samples(RecordingReader *reader, Error *error)
{
    _cleanup_(segment_free) Segment segment = {};
    int r;

    while ((r = reader_next_segment(reader, &segment, error)) > 0)
        continue;
    return r;
}

int selection_copy(Selection *selection, const Source *source, Output *output, Error *error)
{
    _cleanup_(reader_freep) RecordingReader *reader = NULL;

    int r = selection_open(selection, source, &reader, error);
    if (r < 0)
        return r;

    r = check_samples(reader, error);
    if (r < 0)
        return source_blame(source, r, error);

    r = reader_copy(reader, output->stream);
    return r < 0 ? error_set(error, r, "cannot write %s: %m", output->path) : 0;
}

int selection_refuse_files(const Selection *selection, Error *error)
{
    VECTOR_FOREACH(source, &selection->sources)
        if (source->is_file)
            return error_set(error, -ENOENT,
                             "recording '%s' not found: this takes an id or 'last', not a file",
                             source->name);
    return 0;
}
