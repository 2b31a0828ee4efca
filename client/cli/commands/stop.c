#include "client/analysis/selection.h"
#include "client/cli/commands/commands.h"
#include "client/util/format.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(info_done) RecordingInfo info = {};

    int r = selection_make(options, &selection, error)
                ?: selection_refuse_files(&selection, error)
                ?: remote_call_id(&selection.remote, "Stop", selection.sources.items->name, &info,
                                  error);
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
    .description = "Ends the recording, by default your last, and returns when it is whole. The\n"
                   "profiled processes run on.",
    .examples = "  profctl stop 42",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = run,
};
