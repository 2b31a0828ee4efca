/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/import.h"

#include "client/cli/commands/commands.h"
#include "client/util/format.h"
#include "client/util/output.h"
#include "client/util/quality.h"
#include "common/base/io.h"
#include "common/base/log.h"

static int run(const Options *options, Error *error)
{
    const char *path = options->arguments.n > 0 ? options->arguments.items[0] : "perf.data";
    ImportSpec spec = { options->query.binaries, .kallsyms = options->kallsyms };
    _cleanup_(output_close) Output output = {};
    _cleanup_(info_done) RecordingInfo info = {};

    if (!options->output || streq(options->output, "-") ||
        output_is_written_in_place(options->output))
        return error_set(error, -EINVAL, "the recording goes to a regular file; give -o FILE");
    if (is_same_file(options->output, path))
        return error_set(error, -EINVAL, "-o would replace %s", path);

    info_init(&info);
    int r = output_open_as(&output, options->output, OUTPUT_RECORDING, error)
                ?: perf_import_file(path, &spec, output.temporary, &info, error)
                ?: output_commit(&output, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *totals = format_totals(&info);
    log_info("%s: %s", options->output, totals);
    warn_about_quality(&info);
    return 0;
}

const Command command_import = {
    .name = "import",
    .summary = "turn a perf.data into a recording file",
    .usage = "import [PERF_DATA] -o FILE [OPTIONS]",
    .description =
        "Converts a file from 'perf record' (default: perf.data; '-' is standard input). It\n"
        "needs no daemon. Function names come from the binaries at their recorded paths, from\n"
        "perf's cache in ~/.debug, and from --binary and --kallsyms.",
    .examples = "  profctl import perf.data -o old.profd\n"
                "  profctl import server.data --binary ./server --kallsyms kallsyms -o s.profd",
    .groups = OPTIONS_IMPORT,
    .max_arguments = 1,
    .run = run,
};
