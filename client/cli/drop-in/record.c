/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Translates perf's command line into profctl's. */
#include <getopt.h>

#include "client/cli/commands/commands.h"
#include "client/cli/drop-in/drop-in.h"
#include "client/cli/option-parser.h"
#include "client/control/launch.h"
#include "client/control/remote.h"
#include "client/ui/record.h"
#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#define IGNORED 1
#define CALL_GRAPH 2

typedef struct Translation {
    VECTOR(const char *) words;
    const char *event;
    bool wants_branches;
} Translation;

/* clang-format off */
static const struct option names[] = {
    { "branch-any", no_argument, NULL, 'b' },
    { "branch-filter", required_argument, NULL, 'j' },
    { "call-graph", required_argument, NULL, CALL_GRAPH },
    { "count", required_argument, NULL, 'c' },
    { "event", required_argument, NULL, 'e' },
    { "freq", required_argument, NULL, 'F' },
    { "inherit", no_argument, NULL, IGNORED },
    { "mmap-pages", required_argument, NULL, IGNORED },
    { "no-buildid-cache", no_argument, NULL, IGNORED },
    { "output", required_argument, NULL, 'o' },
    { "pid", required_argument, NULL, 'p' },
    { "quiet", no_argument, NULL, 'q' },
    {},
};
/* clang-format on */

static void add(Translation *translation, const char *option, const char *value)
{
    VECTOR_PUSH(&translation->words, option);
    if (value)
        VECTOR_PUSH(&translation->words, value);
}

static bool takes_any_branch(const char *filters)
{
    _cleanup_free_ char *list = must_asprintf(",%s,", filters);

    return strstr(list, ",any,");
}

static int translate(Translation *translation, int code, char **argv, Error *error)
{
    switch (code) {
    case 'j':
        if (!takes_any_branch(optarg))
            return error_set(error, -EINVAL, "-j: branch stacks hold 'any' branch, not '%s'",
                             optarg);
        /* fall through */
    case 'b':
        translation->wants_branches = true;
        return 0;
    case 'e':
        translation->event = optarg;
        return 0;
    case 'c':
    case 'F':
    case 'o':
    case 'p':
        add(translation,
            code == 'c'   ? "-c"
            : code == 'F' ? "-F"
            : code == 'o' ? "-o"
                          : "-p",
            optarg);
        return 0;
    case 'g':
    case CALL_GRAPH:
        add(translation, "--call-graph", code == 'g' ? "dwarf" : optarg);
        return 0;
    case 'q':
        add(translation, "-q", NULL);
        return 0;
    case 'm':
    case 'N':
    case IGNORED:
        return 0;
    default:
        return refuse_option(code, argv, error);
    }
}

/* If profd does not answer, `record` will say so. */
static void ask_for_branches(Options *options)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_json_ json_object *status = NULL;
    uint64_t period = json_get_integer(options->start, "period");
    Error ignored;

    if (remote_send(&remote, "Status", NULL, NULL, &ignored) == 0)
        remote_receive(&remote, &status, &ignored);

    const char *kind = json_get_text(status, "branches", "auto");
    if (streq(kind, "none"))
        log_warning("this machine offers no branch stacks, so these are plain samples");
    else
        json_set_text(options->start, "branches", kind);

    /* A count of branches is then one of nanoseconds, which take about as long. */
    if (period > 0 && !streq(kind, "hardware"))
        json_set_integer(options->start, "period", MAX(period, NSEC_PER_SEC / DEFAULT_FREQUENCY));
}

int drop_in_record(int argc, char **argv, bool wants_branches, Error *error)
{
    _cleanup_(options_done) Options options = {};
    Translation translation = { .wants_branches = wants_branches };
    int r = 0;

    add(&translation, "record", "--call-graph=none");
    add(&translation, "-o", "perf.data");
    for (int code;
         r == 0 && (code = getopt_long(argc, argv, "+:bc:e:F:gj:m:No:p:q", names, NULL)) >= 0;)
        r = translate(&translation, code, argv, error);

    /* With branch stacks the event is some processor's name for a taken branch. profd knows ours.
     */
    if (translation.event && !translation.wants_branches)
        add(&translation, "-e", translation.event);
    add(&translation, "--", NULL);
    while (optind < argc)
        add(&translation, argv[optind++], NULL);

    options_init(&options);
    r = r
            ?: options_parse(&options, command_record.groups, true, (int)translation.words.n,
                             (char **)translation.words.items, error);
    vector_free(&translation.words);
    if (r < 0)
        return r;

    if (translation.wants_branches)
        ask_for_branches(&options);
    RecordSpec spec = options_record(&options);
    int wait_status;

    spec.output_kind = OUTPUT_PERF_DATA;
    int status = record_run(&spec, &wait_status, error);
    launch_repeat_signal(wait_status);
    return status;
}
