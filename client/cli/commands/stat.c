/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "client/cli/commands/commands.h"
#include "client/control/foreground.h"
#include "client/control/launch.h"
#include "client/sources/daemon.h"
#include "client/ui/counter-intervals.h"
#include "client/ui/counters.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

typedef struct Stat {
    Foreground foreground; /* first, so that its callbacks find the rest */
    const Options *options;
    Output output;
    FILE *stream;
    IntervalPrinter intervals;
    VECTOR(CounterSet) runs;
    json_object *ids;
    RecordingInfo info; /* of the last run */
} Stat;

static void stat_done(Stat *stat)
{
    interval_printer_finish(&stat->intervals, NULL);
    VECTOR_FOREACH(set, &stat->runs)
        counter_set_done(set);
    vector_free(&stat->runs);
    json_object_put(stat->ids);
    info_done(&stat->info);
    output_close(&stat->output);
}

/* As late as can be, since the command would see the temporary file, and might remove it. */
static int open_output(Stat *stat, Error *error)
{
    const char *path = stat->options->output;

    if (!path || stat->output.stream)
        return 0;

    int r = output_open(&stat->output, path, error);
    if (r < 0) {
        output_close(&stat->output);
        return r;
    }

    stat->stream = stat->output.stream;
    return 0;
}

static void follow_intervals(Foreground *foreground, const RecordingInfo *info)
{
    Stat *stat = (Stat *)foreground;
    Error error;

    /* People read such a file while it grows. */
    if (open_output(stat, &error) < 0 ||
        (stat->output.stream && output_commit(&stat->output, &error) < 0))
        log_warning("%s", error.message);

    stat->intervals.stream = stat->stream;
    stat->intervals.prints_json = stat->options->json;
    interval_printer_start(&stat->intervals, stat->options->socket, info);
}

static int take_run(Foreground *foreground, const RecordingInfo *info, Error *error)
{
    Stat *stat = (Stat *)foreground;
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    ShortText id = format_id(info->id);
    CounterSet set;

    if (stat->options->repeats > 1 && info->state != RECORDING_DONE) {
        log_warning("recording %s lacks the end of its run, so the means leave it out", id.text);
        return 0;
    }

    select_stored_recording(stat->options->socket, info->id, &selection);
    int r = recording_ref_open(selection.recordings.items, 0, &stream, error);
    if (r < 0)
        return r;

    counter_set_from_recording(stream->recording, &set);
    interval_printer_finish(&stat->intervals, &set);
    counter_set_compute_values(&set, NULL);
    VECTOR_PUSH(&stat->runs, set);
    json_append(stat->ids, json_new_text(id.text));
    info_done(&stat->info);
    info_copy(&stat->info, info);
    return 0;
}

static void print_as_json(const Stat *stat, const CounterSet *set)
{
    _cleanup_json_ json_object *json = info_to_json(&stat->info);

    json_set(json, "recordings", json_object_get(stat->ids));
    if (stat->runs.n > 1)
        json_set_number(json, "cpuSeconds", (double)set->cpu_nsec / 1e9);
    usage_to_json(json, set->has_usage ? &set->usage : NULL);
    counters_to_json(json, set, 0, stat->runs.n);
    fprintf(stat->stream, "%s\n", json_format(json));
}

static void print_as_text(const Stat *stat, const CounterSet *set)
{
    _cleanup_free_ char *target = format_target(&stat->info), *safe = text_escape(target);

    if (stat->runs.n > 1)
        fprintf(stat->stream, "\nMeans of %zu runs: %s\n\n", stat->runs.n, safe);
    else
        fprintf(stat->stream, "\nRecording %" PRIu64 ": %s\n\n", stat->info.id, safe);
    counters_print(stat->stream, set, stat->runs.n);
}

static int print_result(Stat *stat, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    const Options *options = stat->options;
    const CounterSet *set = &stat->runs.items[stat->runs.n - 1];

    int r = open_output(stat, error);
    if (r < 0)
        return r;

    counter_set_average(stat->runs.items, stat->runs.n);
    if (!options->json)
        print_as_text(stat, set);
    else if (!stat->foreground.on_start)
        print_as_json(stat, set);
    fflush(stat->stream);
    diagnose_loss(&stat->info, &diagnostics);
    return stat->output.stream ? output_commit(&stat->output, error) : 0;
}

static int check_usage(const Options *options, Error *error)
{
    if (options->output && streq(options->output, "-"))
        return error_set(error, -EINVAL, "give -o a file, or /dev/stdout");
    if (options->repeats > 1 && options->arguments.n == 0)
        return error_set(error, -EINVAL, "-r needs a command to repeat");
    if (options->repeats > 1 && json_get_integer(options->start, "intervalUsec"))
        return error_set(error, -EINVAL, "give -r or --interval, not both");
    return 0;
}

static int run(const Options *options, Error *error)
{
    RecordSpec spec = options_record(options);
    _cleanup_(stat_done) Stat stat = { .foreground = { .spec = &spec, .on_end = take_run },
                                       .options = options,
                                       .stream = stderr,
                                       .ids = json_new_array() };
    int status = 0;

    int r = check_usage(options, error);
    if (r < 0)
        return r;

    /* So that the command's own lines do not land inside ours. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (json_get_integer(options->start, "intervalUsec"))
        stat.foreground.on_start = follow_intervals;

    /* The first run that fails gives the status. */
    for (uint64_t left = MAX(options->repeats, 1);
         left-- > 0 && !stat.foreground.should_not_repeat;) {
        stat.foreground.runs_again = left > 0;
        r = foreground_run(&stat.foreground, error);
        if (r < 0)
            return r;
        status = status ?: r;
    }

    if (stat.runs.n > 0 && print_result(&stat, error) < 0) {
        log_error("%s", error->message);
        if (options->arguments.n == 0)
            status = EXIT_FAILURE;
        else
            status = foreground_status_without_profile(&spec, status);
    }

    output_close(&stat.output);
    launch_repeat_signal(stat.foreground.wait_status);
    return status;
}

const Command command_stat = {
    .name = "stat",
    .summary = "count events, such as instructions and page faults",
    .usage = "stat [OPTIONS] [--] COMMAND...\n"
             "stat --pid PID|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS] [-- COMMAND...]",
    .description =
        "Counts events in the command and its descendants, prints the counts to standard\n"
        "error, and exits with the command's status. With a scope such as --pid or --all, it\n"
        "counts in that scope instead, until Ctrl-C or for as long as the command runs. The\n"
        "counts are kept as a recording, which 'show' prints again.\n"
        "\n"
        "Events in braces are counted together, so their ratios are exact. If there are more\n"
        "events than hardware counters, they are multiplexed and their counts are scaled.",
    .examples = "  profctl stat -- make -j8\n"
                "  profctl stat -r 5 -e '{cycles,instructions}:u' -- ./prog\n"
                "  profctl stat -p 4321 --interval 1s -e page-faults,cs\n"
                "  profctl stat --all --per-cpu --duration 10s",
    .groups = OPTIONS_SCOPE | OPTIONS_STAT | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .takes_command = true,
    .run = run,
};
