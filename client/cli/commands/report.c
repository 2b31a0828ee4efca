/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <strings.h>
#include <unistd.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/cli/option-table.h"
#include "client/cli/perf-equivalents.h"
#include "client/util/format.h"

/* Names the first option that chooses each view. */
static char *list_view_options(const char *last_separator)
{
    _cleanup_vector_ Words names = {};
    const View *last = NULL;

    VECTOR_FOREACH(option, &option_table)
        if (option->view && option->help && option->view != last) {
            VECTOR_PUSH(&names, option->name);
            last = option->view;
        }
    return format_list(&names, "--", last_separator);
}

/* With --event, system calls and paths are shown as any other key is. */
static const View *choose_view(const Options *options)
{
    if (options->view)
        return options->view;
    return options->by && view_calls_has_key(options->by) && !options->query.event ? &view_calls
                                                                                   : &view_flat;
}

static int check_options(const Options *options, Error *error)
{
    _cleanup_free_ char *all_views = list_view_options(" and "),
                        *any_view = list_view_options(" or ");
    bool is_by_function = strcasecmp(options->by ?: "function", "function") == 0 ||
                          (options->view == &view_tree && is_grouping(options->by));

    if (!view_flat_has_key(options->by ?: "function"))
        return error_set(error, -EINVAL,
                         "--by: '%s' is not one of function, line, object, process, thread, "
                         "thread-name, cpu, source, syscall, path, waker, user, unit, cgroup, host "
                         "and label:NAME",
                         options->by);
    if (choose_view(options) != &view_calls && strcasecmp(options->sort ?: "self", "self") != 0 &&
        strcasecmp(options->sort, "total") != 0)
        return error_set(error, -EINVAL, "--sort: '%s' is neither self nor total; %s",
                         options->sort,
                         perf_sort_equivalent(options->sort) ?: "--by picks the key");
    VECTOR_FOREACH(word, &options->arguments)
        if (options->view == &view_tree && perf_call_graph_equivalent(*word) &&
            access(*word, F_OK) < 0)
            return error_set(error, -EINVAL, "-g takes no '%s'; %s", *word,
                             perf_call_graph_equivalent(*word));
    if (options->has_several_views || (options->view && !is_by_function))
        return error_set(error, -EINVAL, "give one of --by, %s", all_views);
    if (options->view && options->sort)
        return error_set(error, -EINVAL, "--sort is not for %s", any_view);
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    ViewSpec spec = options_view(options);

    int r = check_options(options, error);
    if (r < 0)
        return r;
    r = select_recordings(options, &selection, error);
    if (r < 0)
        return r;
    return view_run(choose_view(options), &spec, &selection, stdout, &diagnostics, error);
}

const Command command_report = {
    .name = "report",
    .summary = "show where the time went",
    .usage = "report [RECORDING...] [OPTIONS]",
    .description =
        "Merges the recordings and shows where their time went. A RECORDING is an id, 'last'\n"
        "(the default) or a file, and may still be running. Self is the share spent in a\n"
        "function itself, and Total adds all that it called. A process's Total adds its\n"
        "descendants. Names in filters may have the wildcards * and ?.\n"
        "\n"
        "The KEY of --by is function, line, object, process, thread, thread-name, cpu, user,\n"
        "unit, cgroup, host or label:NAME; source, the file that a build compiles; syscall or "
        "path, after\n"
        "--syscalls; or waker, after --off-cpu. After --heap, --event takes heap-allocated,\n"
        "heap-peak and heap-leaked.",
    .examples = "  profctl report\n"
                "  profctl report 42 --sort total --limit 20\n"
                "  profctl report --tree --process cc1plus\n"
                "  profctl report --callers malloc --from 2s --to 5s\n"
                "  profctl report --by line --function parse\n"
                "  profctl report --timeline\n"
                "  profctl report --tree --event heap-leaked\n"
                "  profctl report --by syscall --sort errors\n"
                "  profctl report --label package=zlib --since '2 days' --by process\n"
                "  profctl report --always-on --since '2 hours' --unit builder.service",
    .groups = OPTIONS_REPORT | OPTIONS_READING | OPTIONS_FLEET | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
