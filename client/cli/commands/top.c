/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "client/cli/commands/commands.h"
#include "client/ui/top/screen.h"
#include "common/base/clock.h"

static int run(const Options *options, Error *error)
{
    if (!start_has_scope(options->start))
        return error_set(error, -EINVAL, "name a process with --pid, or a scope such as --all");
    if (options->id_file)
        return error_set(error, -EINVAL,
                         "top keeps no recording, so there is no id; use 'profctl start'");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(
            error, -ENOTTY,
            "top needs a terminal; a script can use 'profctl start' and 'profctl report'");

#ifdef HAVE_NCURSES
    RecordSpec spec = options_record(options);
    Query query = options_query(options);
    uint64_t interval_usec = options->interval_usec ?: USEC_PER_SEC;
    _cleanup_(rolling_recording_done) RollingRecording rolling = {};

    int r = rolling_recording_start(&spec, &query, options->window_usec, interval_usec, &rolling,
                                    error);
    if (r < 0)
        return r;
    return screen_run(&rolling, interval_usec, json_get_integer(options->start, "durationUsec"),
                      error);
#else
    return error_set(error, -EOPNOTSUPP, "this profctl was built without ncurses");
#endif
}

const Command command_top = {
    .name = "top",
    .summary = "watch a process or the machine, live",
    .usage = "top --pid PID|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS]",
    .description =
        "Profiles the last few seconds, live. Up and Down select a function, Enter shows its\n"
        "callers and callees, and Left goes back. s changes the sorting, g groups by process,\n"
        "thread or object, p pauses, and q quits. No recording is kept.",
    .examples = "  profctl top --pid 4321\n"
                "  profctl top --pid 4321 --off-cpu --window 30s\n"
                "  profctl top --unit builder.service",
    .groups = OPTIONS_SCOPE | OPTIONS_SAMPLING | OPTIONS_TOP | OPTIONS_NAMES,
    .run = run,
};
