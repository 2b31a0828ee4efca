/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/sources/daemon.h"
#include "client/util/format.h"

static int call(const Options *options, const char *method, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(info_done) RecordingInfo info = {};

    int r = select_stored_recordings(options, &selection, error);
    if (r < 0)
        return r;

    r = remote_call_id(daemon_source_remote(selection.server), method,
                       selection.recordings.items->name, &info, error);
    if (r == 0 && options->json)
        print_json(info_to_json(&info));
    return r;
}

static int pause_recording(const Options *options, Error *error)
{
    return call(options, "Pause", error);
}

static int resume_recording(const Options *options, Error *error)
{
    return call(options, "Resume", error);
}

const Command command_pause = {
    .name = "pause",
    .summary = "leave a part of a running recording out",
    .usage = "pause [RECORDING]",
    .description = "Stops sampling and counting in the recording (default: your last one) until\n"
                   "'resume', and returns once that has taken effect. The processes keep running.",
    .examples = "  profctl pause 42",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = pause_recording,
};

const Command command_resume = {
    .name = "resume",
    .summary = "end a recording's pause",
    .usage = "resume [RECORDING]",
    .description =
        "Ends the pause that 'pause' or --delay began in the recording (default: your last\n"
        "one), and returns once that has taken effect.",
    .examples = "  profctl resume 42",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = resume_recording,
};
