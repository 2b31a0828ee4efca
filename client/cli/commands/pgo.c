/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* `profctl pgo` and its subcommands. */
#include <signal.h>

#include "client/cli/commands/commands.h"
#include "client/control/launch.h"
#include "client/ui/pgo/check.h"
#include "client/ui/pgo/optimize.h"
#include "client/ui/pgo/show.h"
#include "client/util/format.h"

#define FUNCTIONS_AFTER_TRAINING 10
#define FUNCTIONS_SHOWN 20

static int load_profile(const Options *options, Portable *profile, Error *error)
{
    if (!options->subject)
        return error_set(error, -EINVAL, "name a profile from 'profctl pgo train'");
    return portable_load(profile, options->subject, error);
}

static int load_and_fit(const Options *options, Portable *profile, Fit *fit, Error *error)
{
    return load_profile(options, profile, error)
               ?: fit_to_directory(fit, profile, options->train.source_directory, error);
}

/* What follows "--" is the command, and what precedes it names recordings. */
static int make_train_spec(const Options *options, TrainSpec *spec, Error *error)
{
    *spec = options->train;
    spec->output = options->output;
    spec->query = options_query(options);
    spec->query.names.n -= options->n_after_separator;
    if (options->n_after_separator > 0)
        spec->command = (Words){ options->arguments.items + spec->query.names.n,
                                 .n = options->n_after_separator };

    bool has_selection = spec->query.names.n > 0 || spec->query.fleet.url ||
                         json_object_object_length(options->filter) > 0;
    if (!spec->output || streq(spec->output, "-"))
        return error_set(error, -EINVAL, "give -o a file for the profile");
    if (has_selection == (spec->command.n > 0))
        return error_set(error, -EINVAL, "give either a command after '--', or recordings");
    return 0;
}

static int train(const TrainSpec *spec, bool as_json, int *ret_wait_status, Error *error)
{
    _cleanup_(trainer_done) Trainer trainer = {};

    int r = trainer_run(&trainer, spec, error);
    *ret_wait_status = trainer.wait_status;
    if (r < 0)
        return error_set(error, r, "%s; %s is not written", error->message, spec->output);

    if (as_json)
        write_json_line(portable_to_json(&trainer.result, FUNCTIONS_AFTER_TRAINING), stderr);
    else
        portable_print(&trainer.result, FUNCTIONS_AFTER_TRAINING, stderr);

    const PortableBinary *library = flags_find_interposable(&trainer.result, trainer.result.gcc);
    if (library)
        flags_advise(library, &trainer.diagnostics);
    diagnostics_flush(&trainer.diagnostics);
    return 0;
}

static int run_train(const Options *options, Error *error)
{
    int wait_status = 0;
    TrainSpec spec;

    int r =
        make_train_spec(options, &spec, error) ?: train(&spec, options->json, &wait_status, error);
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT)
        launch_repeat_signal(wait_status);
    return r;
}

/* FIT is NULL for the flags of a training build. */
static int print_flags(const Texts *flags, const Fit *fit, bool as_json, Error *error)
{
    _cleanup_free_ char *line = NULL;

    if (!as_json) {
        int r = flags_join(flags, &line, error);
        if (r == 0)
            puts(line);
        return r;
    }

    json_object *json = json_new_object(), *words = json_new_array();
    VECTOR_FOREACH(flag, flags)
        json_append(words, json_new_text(*flag));
    json_set(json, "flags", words);
    if (fit) {
        json_object *sources = json_new_array();

        VECTOR_FOREACH(file, &fit->files)
            if (file->path)
                json_append(sources, json_new_text(file->path));
        json_set(json, "sources", sources);
        fit_add_json(fit, json);
    }
    print_json(json);
    return 0;
}

static int run_flags(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(portable_done) Portable profile = {};
    _cleanup_(fit_done) Fit fit = {};
    _cleanup_(compiler_done) Compiler compiler = {};
    _cleanup_(texts_free) Texts flags = {};

    if (options->for_training && options->subject)
        return error_set(error, -EINVAL, "--training takes no profile");

    int r = options->for_training ? 0 : load_and_fit(options, &profile, &fit, error);
    if (r == 0)
        r = compiler_identify(&compiler, options->compiler, error);
    if (r < 0)
        return r;
    if (options->for_training) {
        flags_for_training(&compiler, &flags);
        return print_flags(&flags, NULL, options->json, error);
    }

    fit_diagnose(&fit, &diagnostics);
    r = flags_for_profile(&fit, &compiler, options->output, &flags, &diagnostics, error);
    if (r < 0)
        return r;

    const PortableBinary *library = flags_find_interposable(&profile, compiler.gcc);
    if (library)
        flags_advise(library, &diagnostics);
    if (options->quiet)
        diagnostics_done(&diagnostics);
    return print_flags(&flags, &fit, options->json, error);
}

static int run_check(const Options *options, Error *error)
{
    _cleanup_(portable_done) Portable profile = {};
    _cleanup_(fit_done) Fit fit = {};
    CheckSpec spec = { options->arguments, options->query.debug_directories, MATCHED_MIN_DEFAULT,
                       options->json };

    if (options->min_matched > 100)
        return error_set(error, -EINVAL, "--min-matched is over 100%%");
    if (options->min_matched != NO_PERCENT_GIVEN)
        spec.matched_min = options->min_matched / 100;
    return load_and_fit(options, &profile, &fit, error) ?: check_run(&fit, &spec, error);
}

static int run_show(const Options *options, Error *error)
{
    _cleanup_(portable_done) Portable profile = {};
    uint64_t limit = options->view_spec.limit;

    int r = load_profile(options, &profile, error);
    if (r < 0)
        return r;

    if (options->json)
        print_json(portable_to_json(&profile, limit == NO_LIMIT_GIVEN ? 0 : limit));
    else
        portable_print(&profile, limit == NO_LIMIT_GIVEN ? FUNCTIONS_SHOWN : limit, stdout);
    return 0;
}

static int run_optimize(const Options *options, Error *error)
{
    OptimizeSpec spec = { options->project,  options->train,  options->benchmark,
                          options->compiler, options->output, options->json };

    if (!spec.commands.build || !spec.commands.train || !spec.directory)
        return error_set(error, -EINVAL, "give --build, --train and -o");
    if (spec.benchmark.rounds > 0 && spec.benchmark.rounds < INTERVAL_VALUES_MIN)
        return error_set(error, -EINVAL, "no gain can be shown in fewer than %d rounds",
                         INTERVAL_VALUES_MIN);

    spec.train.query = (Query){ .socket = options->socket };
    return optimize_run(&spec, error);
}

static const Command command_train = {
    .name = "pgo train",
    .summary = "make a profile from a command, or from recordings",
    .usage = "pgo train -o PROFILE [OPTIONS] -- COMMAND...\n"
             "pgo train -o PROFILE [OPTIONS] RECORDING...|SELECTION",
    .description =
        "Records the command with branch stacks, and runs it again until there are enough.\n"
        "Writes one profile of all sampled binaries below the working directory, which need\n"
        "debug info, and prints what was hot. Recordings count for the binaries of the same\n"
        "build below the working directory or a --debug-dir, wherever they ran.",
    .examples = "  profctl pgo train -o jq.pgo -- ./jq -f report.jq orders.json\n"
                "  profctl pgo train -o jq.pgo --fleet $URL --label package=jq --debug-dir dbg",
    .groups = OPTIONS_PGO_TRAIN | OPTIONS_FILTER | OPTIONS_FLEET | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run_train,
};

static const Command command_flags = {
    .name = "pgo flags",
    .summary = "print the compiler flags that use a profile",
    .usage = "pgo flags PROFILE [OPTIONS]\n"
             "pgo flags --training [--cc CC]",
    .description =
        "Fits the profile to today's sources, converts it for the compiler, and prints the flags\n"
        "to add to CFLAGS or CXXFLAGS. Says what no longer fits. It needs no daemon.",
    .examples = "  ./configure CFLAGS=\"-O2 -g $(profctl pgo flags jq.pgo)\"\n"
                "  profctl pgo flags jq.pgo --cc clang --source-dir .. -o pgo",
    .groups = OPTIONS_PGO_FLAGS | OPTIONS_JSON,
    .subject = SUBJECT_FIRST,
    .run = run_flags,
};

static const Command command_check = {
    .name = "pgo check",
    .summary = "fail if a profile is stale, or a binary was built without it",
    .usage = "pgo check PROFILE [BINARY|DIRECTORY...] [OPTIONS]",
    .description =
        "Says which share of the profile's counts still have their line in the sources. Exits\n"
        "with 1 if that is too low, or if a binary was built without the profile. In a\n"
        "directory, it checks the binaries that have the names of the trained ones.",
    .examples = "  profctl pgo check jq.pgo .libs/libjq.so\n"
                "  profctl pgo check jq.pgo --min-matched 95 --json",
    .groups = OPTIONS_PGO_CHECK | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .subject = SUBJECT_FIRST,
    .run = run_check,
};

static const Command command_show_profile = {
    .name = "pgo show",
    .summary = "print a profile's binaries and hottest functions",
    .usage = "pgo show PROFILE [OPTIONS]",
    .description = "Prints the samples of each binary, and each function's share of the code that\n"
                   "ran, with that of its inlined copies.",
    .examples = "  profctl pgo show jq.pgo --limit 50",
    .groups = OPTIONS_PGO_SHOW | OPTIONS_JSON,
    .subject = SUBJECT_FIRST,
    .run = run_show,
};

static const Command command_optimize = {
    .name = "pgo optimize",
    .summary = "find the fastest build, if any beats the plain one",
    .usage = "pgo optimize --build CMD --train CMD [--test CMD] [--bench CMD] -o DIR [OPTIONS]",
    .description =
        "Builds and trains, builds candidates with the profile, tests them and times them. If\n"
        "one is measurably faster, it leaves DIR/profd.pgo and DIR/flags. Each CMD is a shell\n"
        "command, and gets CFLAGS (default: -O2), CXXFLAGS and LDFLAGS. The build command must\n"
        "compile everything again with them.",
    .examples = "  profctl pgo optimize -o pgo --build './configure && make clean && make -j8' \\\n"
                "      --train './prog typical.in' --bench './prog other.in' --test 'make check'",
    .groups = OPTIONS_PGO_OPTIMIZE | OPTIONS_BENCH | OPTIONS_JSON,
    .run = run_optimize,
};

static const Command *const subcommands[] = {
    &command_train, &command_flags, &command_check, &command_show_profile, &command_optimize, NULL,
};

static int run(const Options *options, Error *error)
{
    return error_set(error, -EINVAL, "give one of train, flags, check, show and optimize");
}

const Command command_pgo = {
    .name = "pgo",
    .summary = "make a program faster with a profile",
    .usage = "pgo COMMAND ...",
    .description =
        "A profile is a text file to ship with the source. It serves GCC and clang, and\n"
        "follows the lines that it counts through patches.",
    .examples = "  profctl pgo train -o prog.pgo -- ./prog typical.in\n"
                "  make -B CFLAGS=\"-O2 -g $(profctl pgo flags prog.pgo)\"\n"
                "  profctl pgo check prog.pgo ./prog",
    .subcommands = subcommands,
    .run = run,
};
