/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/sources/daemon.h"
#include "client/util/format.h"
#include "client/util/quality.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(info_done) RecordingInfo info = {};

    int r = select_stored_recordings(options, &selection, error)
                ?: remote_call_id(daemon_source_remote(selection.server), "Stop",
                                  selection.recordings.items->name, &info, error);
    if (r < 0)
        return r;

    if (options->json)
        print_json(info_to_json(&info));
    else
        log_summary(&info);
    return 0;
}

const Command command_stop = {
    .name = "stop",
    .summary = "end a recording",
    .usage = "stop [RECORDING]",
    .description =
        "Ends the recording (default: your last one), and returns once all of its data is\n"
        "stored. The profiled processes keep running.",
    .examples = "  profctl stop 42",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = run,
};
