/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/ui/benchmark.h"
#include "client/util/format.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(benchmark_done) Benchmark benchmark = {};
    BenchmarkSpec spec = options->benchmark;

    spec.commands = options->arguments;
    if (spec.commands.n == 0)
        return error_set(error, -EINVAL, "give the commands to time, each in quotes");
    if (spec.commands.n > BENCHMARK_COMMANDS_MAX)
        return error_set(error, -EINVAL, "give at most %d commands", BENCHMARK_COMMANDS_MAX);

    int r = benchmark_run(&benchmark, &spec, &diagnostics, error);
    if (r < 0)
        return r;

    if (options->json)
        print_json(benchmark_to_json(&benchmark, &spec.commands, "command"));
    else
        benchmark_print(&benchmark, &spec.commands, "COMMAND");
    return 0;
}

const Command command_bench = {
    .name = "bench",
    .summary = "compare the CPU time of commands",
    .usage = "bench [OPTIONS] 'COMMAND'...",
    .description =
        "Runs the shell commands many times, in turns on one CPU, and says how much CPU time\n"
        "each saves over the first. All threads and processes count. The first command also\n"
        "runs against itself, and a difference that this control could show too is called\n"
        "noise. The commands get no input, and their output is discarded. It needs no daemon.",
    .examples = "  profctl bench './plain input' './optimized input'\n"
                "  profctl bench --rounds 30 --json 'gzip -c big' 'zstd -c big'",
    .groups = OPTIONS_BENCH | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
