/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/record.h"
#include "client/cli/commands/commands.h"
#include "client/control/launch.h"

static int run(const Options *options, Error *error)
{
    RecordSpec spec = options_record(options);
    int wait_status;

    int status = record_run(&spec, &wait_status, error);
    launch_repeat_signal(wait_status);
    return status;
}

const Command command_record = {
    .name = "record",
    .summary = "run a command and profile it",
    .usage =
        "record [OPTIONS] [--] COMMAND...\n"
        "record --pid PID|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS] [-- COMMAND...]",
    .description =
        "Profiles the command and its descendants, and exits with the command's status. If\n"
        "profiling cannot start, it exits with 125 and does not run the command. With a scope\n"
        "such as --pid or --all, it profiles that scope instead, until Ctrl-C or for as long\n"
        "as the command runs.",
    .examples = "  profctl record -- make -j8\n"
                "  profctl record -o build.profd --label package=zlib -- make check\n"
                "  profctl record -b -o train.profd -- make check\n"
                "  profctl record -p 4321 -- sleep 10\n"
                "  profctl record -a -- sleep 10",
    .groups = OPTIONS_SCOPE | OPTIONS_SAMPLING | OPTIONS_RECORD | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .takes_command = true,
    .run = run,
};
