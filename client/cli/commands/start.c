/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/start.h"

#include <inttypes.h>

#include "client/cli/commands/commands.h"
#include "client/util/format.h"
#include "client/util/output.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_(info_done) RecordingInfo info = {};
    RecordSpec spec = options_record(options);

    if (!start_has_scope(options->start))
        return error_set(
            error, -EINVAL,
            "name a process with --pid or a scope such as --all, or run one with 'record'");

    int r = start_recording(&remote, &spec, spec.parameters, &info, error);
    if (r < 0) {
        remove_stale_files(&spec, r);
        return r;
    }

    if (options->json)
        print_json(info_to_json(&info));
    else
        puts(format_id(info.id).text);
    return 0;
}

const Command command_start = {
    .name = "start",
    .summary = "profile a process or the machine, in the background",
    .usage = "start --pid PID|--tid LIST|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS]",
    .description =
        "Attaches to all threads of the process and to its descendants, and prints the\n"
        "recording's id. The recording ends at 'profctl stop', after --duration, or when the\n"
        "last of those processes exits. Administrators can instead profile the machine, CPUs,\n"
        "a cgroup or a unit.",
    .examples = "  id=$(profctl start --pid 4321)\n"
                "  profctl stop \"$id\"\n"
                "  profctl start --pid 4321 --duration 30s --label service=web\n"
                "  profctl start --unit builder.service --duration 5min",
    .groups = OPTIONS_SCOPE | OPTIONS_SAMPLING | OPTIONS_JSON,
    .run = run,
};
