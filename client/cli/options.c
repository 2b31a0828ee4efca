/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/options.h"

#include <unistd.h>

#include "client/analysis/grouping.h"
#include "common/base/parse.h"

#define DEFAULT_RETRIES 5
#define ROWS_ON_A_TERMINAL 30

void options_init(Options *options)
{
    *options = (Options){
        .socket = getenv_nonempty("PROFD_SOCKET") ?: DEFAULT_SOCKET_PATH,
        .view_spec = { .limit = NO_LIMIT_GIVEN, .min_percent = NO_PERCENT_GIVEN },
        .retries = DEFAULT_RETRIES,
        .fail_above = NO_PERCENT_GIVEN,
        .min_matched = NO_PERCENT_GIVEN,
        .start = json_new_object(),
        .filter = json_new_object(),
    };
}

void options_done(Options *options)
{
    json_object_put(options->start);
    json_object_put(options->filter);
    json_object_put(options->base_filter);

    Words *lists[] = { &options->arguments,
                       &options->inputs,
                       &options->base_arguments,
                       &options->query.binaries,
                       &options->query.processes,
                       &options->query.threads,
                       &options->query.functions,
                       &options->query.debug_directories,
                       &options->view_spec.sources.maps,
                       &options->view_spec.sources.directories };
    ARRAY_FOREACH(list, lists)
        vector_free(*list);
}

void options_join_inputs(Options *options)
{
    VECTOR_FOREACH(input, &options->inputs)
        VECTOR_PUSH(&options->arguments, *input);
    options->inputs.n = 0;
}

Query options_query(const Options *options)
{
    Query query = options->query;

    query.socket = options->socket;
    query.names = options->arguments;
    query.filter = options->filter;
    if (is_grouping(options->by))
        query.grouping = options->by;
    if (!query.event && options->off_cpu)
        query.event = EVENT_WALL_TIME;
    return query;
}

ViewSpec options_view(const Options *options)
{
    const char *sort = options->sort ?: options->implied_sort;
    ViewSpec spec = options->view_spec;

    spec.as_json = options->json;
    spec.by = options->by;
    spec.sort = options->sort;
    spec.sorts_by_total = sort && strcasecmp(sort, "total") == 0;
    if (!options->json && isatty(STDOUT_FILENO))
        spec.default_limit = ROWS_ON_A_TERMINAL;
    return spec;
}

ExportSpec options_export(const Options *options)
{
    const SourcePaths *sources = &options->view_spec.sources;

    return (ExportSpec){
        .output = options->output,
        .binaries = options->query.binaries,
        .gcc_version = options->gcc_version,
        .kallsyms = options->kallsyms,
        .with_sources = options->with_sources || sources->maps.n > 0 || sources->directories.n > 0,
        .sources = *sources,
    };
}

RecordSpec options_record(const Options *options)
{
    return (RecordSpec){
        .socket = options->socket,
        .parameters = options->start,
        .command = options->arguments,
        .output = options->output,
        .output_kind = json_get_boolean(options->start, "counts") ? OUTPUT_OTHER : OUTPUT_RECORDING,
        .id_file = options->id_file,
        .keep_going = options->keep_going,
        .require_profile = options->require_profile,
        .is_quiet = options->quiet,
        .prints_json = options->json,
    };
}

int select_recordings(const Options *options, Selection *ret, Error *error)
{
    Query query = options_query(options);

    return query_select(&query, ret, error);
}

int select_stored_recordings(const Options *options, Selection *ret, Error *error)
{
    int r = select_recordings(options, ret, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(ref, &ret->recordings)
        if (ref->source->is_file)
            return error_set(error, -ENOENT,
                             "recording '%s' not found: this takes an id or 'last', not a file",
                             ref->name);
    return 0;
}
