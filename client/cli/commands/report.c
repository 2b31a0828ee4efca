#include <strings.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/ui/views/parts.h"
#include "client/ui/views/views.h"
#include "client/util/format.h"

static int check_options(const Options *options, Error *error)
{
    bool is_by_function = strcasecmp(options->by ?: "function", "function") == 0 ||
                          (options->tree && is_grouping(options->by));
    int n_views = !!options->tree + !!options->callers + options->timeline;

    if (!view_flat_has_key(options->by ?: "function"))
        return error_set(error, -EINVAL,
                         "--by: '%s' is not one of function, line, object, process, thread, cpu, "
                         "user, unit, cgroup, host and label:NAME",
                         options->by);
    if (strcasecmp(options->sort ?: "self", "self") != 0 && strcasecmp(options->sort, "total") != 0)
        return error_set(error, -EINVAL,
                         "--sort: '%s' is neither self nor total; --by picks the key",
                         options->sort);
    if (n_views + !is_by_function > 1)
        return error_set(error, -EINVAL, "give one of --by, --tree, --callers and --timeline");
    if (n_views > 0 && options->sort)
        return error_set(error, -EINVAL, "--sort is not for --tree, --callers or --timeline");
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(profile_done) Profile profile = {};
    View *view = options->tree       ? view_tree
                 : options->callers  ? view_callers
                 : options->timeline ? view_timeline
                                     : view_flat;

    int r = check_options(options, error) ?: selection_make(options, &selection, error);
    if (r < 0)
        return r;

    profile_init(&profile, &selection);
    r = view(options, &profile, error);
    if (r < 0)
        return r;

    fflush(stdout);
    warn_about_missing_lines(&profile);
    warn_about_quality(&profile.info);
    return 0;
}

const Command command_report = {
    .name = "report",
    .summary = "show where the time went",
    .usage = "report [RECORDING...] [OPTIONS]",
    .description =
        "Sums up the recordings, merged. A RECORDING is an id, 'last' (the default) or a\n"
        "file, and may still be running. Self is the share spent in a function itself, and\n"
        "Total adds all that it called. A process's Total adds its descendants. Names in\n"
        "filters may have the wildcards * and ?.",
    .examples = "  profctl report\n"
                "  profctl report 42 --sort total --limit 20\n"
                "  profctl report --tree --process cc1plus\n"
                "  profctl report --callers malloc --from 2s --to 5s\n"
                "  profctl report --by line --function parse\n"
                "  profctl report --timeline\n"
                "  profctl report --label package=zlib --since '2 days' --by process\n"
                "  profctl report --always-on --since '2 hours' --unit builder.service",
    .groups = OPTIONS_REPORT | OPTIONS_READING | OPTIONS_FLEET | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
