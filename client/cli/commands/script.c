/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/formats/export.h"

static int run(const Options *options, Error *error)
{
    static const ExportFormat format = { "script", .write = export_script,
                                         .traits = FORMAT_IS_TEXT };
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};

    int r = select_recordings(options, &selection, error);
    if (r < 0)
        return r;
    return export_run(&format, &(ExportSpec){}, &selection, &diagnostics, error);
}

const Command command_script = {
    .name = "script",
    .summary = "print each sample, as 'perf script' does",
    .usage = "script [RECORDING...] [OPTIONS]",
    .description =
        "Prints the samples of all events in order of time. Each has a line with its thread's\n"
        "name, pid, tid, CPU, seconds since the start, weight and event, and then a line for each\n"
        "frame, the innermost first. Tools that read 'perf script' read this too.",
    .examples = "  profctl script --process cc1 --from 2s --to 2.1s\n"
                "  profctl script build.profd --event cpu-clock > build.perf.txt",
    .groups = OPTIONS_SCRIPT | OPTIONS_READING,
    .max_arguments = SIZE_MAX,
    .run = run,
};
