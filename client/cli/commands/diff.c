/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <strings.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/formats/export.h"
#include "client/formats/html/page.h"
#include "client/ui/views/comparison.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/log.h"

/* A row with a smaller share of the total does not trigger --fail-above by itself. */
#define GATE_SHARE_MIN 0.01
#define DOUBT_SHARE_MIN 0.1
#define GATE_MESSAGES_MAX 10

static bool wants_page(const Options *options)
{
    const ExportFormat *implied = export_format_of_file(options->output ?: "");

    return strcasecmp(options->format ?: implied ? implied->name : "", "html") == 0;
}

static int read_options(const Options *options, Comparison *comparison, Error *error)
{
    const char *by = options->by ?: "function", *sort = options->sort ?: "self";

    static const struct {
        const char *name;
        HistogramKey key;
    } keys[] = {
        { "object", HISTOGRAM_OBJECT },
        { "process", HISTOGRAM_PROCESS },
        { "source", HISTOGRAM_SOURCE },
        { "syscall", HISTOGRAM_SYSCALL },
        { "path", HISTOGRAM_PATH },
        { "waker", HISTOGRAM_WAKER },
        { "thread-name", HISTOGRAM_THREAD_NAME },
    };

    comparison->key = is_grouping(by) ? HISTOGRAM_GROUP : HISTOGRAM_FUNCTION;
    ARRAY_FOREACH(known, keys)
        if (strcasecmp(by, known->name) == 0)
            comparison->key = known->key;
    comparison->of_totals = strcasecmp(sort, "total") == 0;
    comparison->is_normalized = options->normalize;
    comparison->wants_means = options->mean;

    if (comparison->key == HISTOGRAM_FUNCTION && strcasecmp(by, "function") != 0)
        return error_set(error, -EINVAL,
                         "--by: '%s' is not one of function, object, process, thread-name, "
                         "source, syscall, path, waker, host and label:NAME",
                         by);
    if (!comparison->of_totals && strcasecmp(sort, "self") != 0)
        return error_set(error, -EINVAL, "--sort: '%s' is neither self nor total", sort);
    if (!wants_page(options) && strcasecmp(options->format ?: "text", "text") != 0)
        return error_set(error, -EINVAL, "--format: '%s' is neither text nor html",
                         options->format);
    if (!wants_page(options) && options->output)
        return error_set(error, -EINVAL, "-o is for --format html; text goes to standard output");
    if (wants_page(options) && options->json)
        return error_set(error, -EINVAL, "a page is no JSON; leave out --json");
    if (wants_page(options) && comparison->key != HISTOGRAM_FUNCTION)
        return error_set(error, -EINVAL, "a page compares functions; leave out --by");
    return 0;
}

static int select_side(const Options *options, json_object *filter, Words arguments, Selection *ret,
                       Error *error)
{
    Query query = options_query(options);

    query.filter = filter;
    query.names = arguments;
    query.compares_runs = true;
    return query_select(&query, ret, error);
}

static int select_both(const Options *options, Selection *before, Selection *after, Error *error)
{
    const Words *names = &options->arguments;

    if (!options->base_filter && names->n == 2)
        return select_side(options, options->filter, (Words){ names->items, 1, 1 }, before, error)
                   ?: select_side(options, options->filter, (Words){ names->items + 1, 1, 1 },
                                  after, error);

    if (!options->base_filter || names->n + json_object_object_length(options->filter) == 0 ||
        options->base_arguments.n + json_object_object_length(options->base_filter) == 0)
        return error_set(error, -EINVAL,
                         "name two recordings, or two selections with --vs between them");
    return select_side(options, options->base_filter, options->base_arguments, before, error)
               ?: select_side(options, options->filter, *names, after, error);
}

static bool exceeds(const Change *change, double percent)
{
    return change_is_significant(change) &&
           change_difference(change) > change->weights[SIDE_BEFORE] * percent / 100;
}

static void report_growth(const Change *change, double percent)
{
    if (change->weights[SIDE_BEFORE] == 0)
        log_error("%s is new, and so above the limit of %g%%", change->name, percent);
    else
        log_error("%s grew by %.1f%%, and the limit is %g%%", change->name ?: "the whole",
                  100 * change_difference(change) / change->weights[SIDE_BEFORE], percent);
}

/* Warns of growth that is above the limit but within the noise, so that --fail-above does not pass
 * in silence. */
static void warn_about_noise(const Comparison *comparison, double percent)
{
    VECTOR_FOREACH(change, &comparison->changes) {
        double before = change->weights[SIDE_BEFORE];

        if (before >= DOUBT_SHARE_MIN * comparison->whole.weights[SIDE_BEFORE] &&
            change_difference(change) > before * percent / 100)
            log_warning(
                "%s seems to have grown by %.1f%%, but noise could explain %.1f%%; to tell, "
                "record for longer, with a higher -F, or several times",
                change->name, 100 * change_difference(change) / before,
                100 * change->noise / before);
    }
}

static int apply_gate(const Comparison *comparison, double percent)
{
    size_t n = 0;

    if (exceeds(&comparison->whole, percent) && n++ == 0)
        report_growth(&comparison->whole, percent);
    VECTOR_FOREACH(change, &comparison->changes)
        if (exceeds(change, percent) &&
            change->weights[SIDE_AFTER] >= GATE_SHARE_MIN * comparison->whole.weights[SIDE_AFTER] &&
            n++ < GATE_MESSAGES_MAX)
            report_growth(change, percent);
    if (n == 0)
        warn_about_noise(comparison, percent);
    return n > 0 ? EXIT_FAILURE : 0;
}

static int check_gate(const Comparison *comparison, Error *error)
{
    size_t before = comparison->sides[SIDE_BEFORE].n_recordings,
           after = comparison->sides[SIDE_AFTER].n_recordings;

    if (before != after && !comparison->is_of_means && !comparison->is_normalized)
        return error_set(error, -EINVAL,
                         "the commands differ, so this would gate a sum of %zu recording%s on one "
                         "of %zu; give --mean or --normalize",
                         after, plural(after), before);
    return 0;
}

static int write_page(const Options *options, const Comparison *comparison, Profile *profile,
                      Selection *before, Selection *after, Error *error)
{
    _cleanup_(output_close) Output output = {};

    return output_open(&output, options->output, error)
               ?: page_write_comparison(comparison, profile, before, after, output.stream, error)
               ?: output_commit(&output, error);
}

/* A page reads both sides once more, and starts over if a recording has been deleted meanwhile. */
static int compare(const Options *options, Comparison *comparison, Profile *profile,
                   Selection *before, Selection *after, Error *error)
{
    for (;;) {
        int r = comparison_make(comparison, profile, before, after, error);
        if (r == 0 && options->fail_above >= 0)
            r = check_gate(comparison, error);
        if (r < 0)
            return r;

        if (!wants_page(options)) {
            ViewSpec spec = options_view(options);

            comparison_print(&spec, profile, comparison, stdout);
            return 0;
        }

        size_t n_deleted = before->n_deleted + after->n_deleted;
        r = write_page(options, comparison, profile, before, after, error);
        if (r == 0 || before->n_deleted + after->n_deleted == n_deleted)
            return r;
    }
}

static int run(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection before = {}, after = {};
    _cleanup_(comparison_done) Comparison comparison = {};
    _cleanup_(profile_done) Profile profile = {};

    int r =
        read_options(options, &comparison, error) ?: select_both(options, &before, &after, error);
    if (r < 0)
        return r;

    profile_init(&profile, &before, &diagnostics);
    r = compare(options, &comparison, &profile, &before, &after, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(side, comparison.sides)
        diagnose_quality(&side->info, &diagnostics);
    diagnostics_flush(&diagnostics);
    return options->fail_above >= 0 ? apply_gate(&comparison, options->fail_above) : 0;
}

const Command command_diff = {
    .name = "diff",
    .summary = "compare two profiles",
    .usage = "diff BEFORE AFTER [OPTIONS]\n"
             "diff SELECTION --vs SELECTION [OPTIONS]",
    .description =
        "Compares each function's self time, or with --sort total its total time, and marks\n"
        "the differences that are only noise. The two sides may be different builds. Several\n"
        "runs of one command are averaged, and the variation between them counts as noise.\n"
        "\n"
        "--fail-above checks the total and each row that is at least 1% of it. It ignores\n"
        "growth that is within the noise.",
    .examples = "  profctl diff old.profd new.profd\n"
                "  profctl diff old.profd new.profd --fail-above 5\n"
                "  profctl diff --label version=1 --vs --label version=2\n"
                "  profctl diff 41 42 -o diff.html",
    .groups = OPTIONS_DIFF | OPTIONS_READING | OPTIONS_FLEET | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
