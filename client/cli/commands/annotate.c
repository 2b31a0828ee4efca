/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    ViewSpec spec = options_view(options);

    spec.function = options->subject;
    if (!spec.function)
        return error_set(error, -EINVAL, "name a function; 'profctl report' lists them");

    int r = source_paths_check(&spec.sources, error);
    if (r < 0)
        return r;
    r = select_recordings(options, &selection, error);
    if (r < 0)
        return r;
    return view_run(&view_annotate, &spec, &selection, stdout, &diagnostics, error);
}

const Command command_annotate = {
    .name = "annotate",
    .summary = "show a function's source lines and instructions",
    .usage = "annotate FUNCTION [RECORDING...] [OPTIONS]",
    .description =
        "Shows where in the function the time went: Self in a line or instruction itself,\n"
        "and Calls in what it calls. With branch stacks it also shows how often each\n"
        "conditional branch was taken. Lines need debug info.",
    .examples = "  profctl annotate parse\n"
                "  profctl annotate 'Mesh::refine' train.profd --full\n"
                "  profctl annotate inflate --source-map /build/zlib=$HOME/src/zlib",
    .groups = OPTIONS_ANNOTATE | OPTIONS_READING | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .subject = SUBJECT_FIRST,
    .run = run,
};
