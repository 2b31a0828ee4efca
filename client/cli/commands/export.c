#include <strings.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/formats/formats.h"

#define FORMAT_NAMES "folded, html, pprof, sqlite, profd, perf, gcc, llvm and bolt"

#ifndef HAVE_PROTOBUF
#define export_pprof NULL
#endif

typedef struct Format {
    const char *name;
    Exporter *write;
    OutputKind kind;
    bool is_text, is_for_compiler, takes_kallsyms, takes_groups;
    bool is_of_addresses; /* and not of names; it may hold branch stacks */
} Format;

static const Format formats[] = {
    { "folded", export_folded, .is_text = true, .takes_groups = true },
    { "html", export_html, .is_text = true, .takes_groups = true },
    { "pprof", .write = export_pprof, .takes_groups = true },
    { "sqlite", .write = export_sqlite },
    { "profd", export_profd, OUTPUT_RECORDING, .is_of_addresses = true },
    { "perf", export_perf, OUTPUT_PERF_DATA, .is_of_addresses = true, .takes_kallsyms = true },
    { "gcc", export_gcc, .is_of_addresses = true, .is_for_compiler = true },
    { "llvm", export_llvm, .is_text = true, .is_of_addresses = true, .is_for_compiler = true },
    { "bolt", export_bolt, .is_text = true, .is_of_addresses = true, .is_for_compiler = true },
};

static int check_options(const Format *format, const Options *options, Error *error)
{
    if (!format->write)
        return error_set(error, -EOPNOTSUPP, "this profctl was built without the library for %s",
                         format->name);
    if (!format->is_text && !options->output)
        return error_set(error, -EINVAL, "the %s format is not text; give -o FILE", format->name);
    if (!format->takes_kallsyms && options->kallsyms)
        return error_set(error, -EINVAL, "the %s format takes no --kallsyms", format->name);
    if (options->by && !(format->takes_groups && is_grouping(options->by)))
        return error_set(error, -EINVAL,
                         "--by takes host or label:NAME, for folded, html and pprof");
    if (options->fleet && !format->takes_groups && !format->is_for_compiler)
        return error_set(error, -EINVAL, "the %s format holds each sample, and a fleet only sums",
                         format->name);
    if (format->kind == OUTPUT_RECORDING && (options->event || options->off_cpu))
        return error_set(error, -EINVAL, "the %s format takes no --event or --off-cpu",
                         format->name);
    if (format->is_of_addresses && (options->inlined || options->functions.n > 0 || options->cpus))
        return error_set(error, -EINVAL, "the %s format takes no --inline, --function or --cpu",
                         format->name);
    if (format->is_of_addresses && !format->is_for_compiler && options->binaries.n > 0)
        return error_set(error, -EINVAL, "the %s format takes no --binary", format->name);
    return 0;
}

static int export_as(const Format *format, const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(output_close) Output output = {};

    int r = check_options(format, options, error) ?: selection_make(options, &selection, error);
    if (r < 0)
        return r;
    if (format->kind == OUTPUT_RECORDING &&
        (filter_splits_recordings(&selection.filter) ||
         (options->arguments.n > 0 &&
          (selection.filter.since_usec || selection.filter.until_usec))))
        return error_set(
            error, -EINVAL,
            "the %s format holds whole recordings, with everyone's samples of all times",
            format->name);

    if (outputs_collide(options->output, options->kallsyms))
        return error_set(error, -EINVAL, "-o and --kallsyms name the same file");

    return output_check(options->kallsyms, OUTPUT_OTHER, error)
               ?: output_open_as(&output, options->output, format->kind, error)
               ?: format->write(options, &selection, &output, error)
               ?: output_commit(&output, error);
}

static int run(const Options *options, Error *error)
{
    if (!options->format)
        return error_set(error, -EINVAL, "give --format, one of " FORMAT_NAMES);

    ARRAY_FOREACH(format, formats)
        if (strcasecmp(format->name, options->format) == 0)
            return export_as(format, options, error);
    return error_set(error, -EINVAL, "--format: '%s' is not one of " FORMAT_NAMES, options->format);
}

const Command command_export = {
    .name = "export",
    .summary = "write a profile in another format",
    .usage = "export [RECORDING...] --format FORMAT [OPTIONS]",
    .description =
        "Writes the recordings, merged. A RECORDING is an id, 'last' (the default) or a\n"
        "file.\n"
        "\n"
        "  folded  a line for each stack, for flame graphs: process;outer;...;leaf COUNT\n"
        "  html    one page with a flame graph, the functions and the timeline\n"
        "  pprof   for go tool pprof, with lines and labels\n"
        "  sqlite  a database of the tables that 'profctl sql --help' lists\n"
        "  profd   a recording file, which profctl reads anywhere without a daemon\n"
        "  perf    a perf.data, with branch stacks or else call chains\n"
        "  gcc     a profile of --binary for gcc -fauto-profile\n"
        "  llvm    one for clang -fprofile-sample-use\n"
        "  bolt    one for llvm-bolt -data",
    .examples = "  profctl export --format folded > build.folded\n"
                "  profctl export --format html -o build.html\n"
                "  profctl export --label package=zlib --format profd -o zlib.profd\n"
                "  profctl export train.profd --format gcc --binary ./prog -o prog.afdo",
    .groups = OPTIONS_EXPORT | OPTIONS_READING | OPTIONS_FLEET,
    .max_arguments = SIZE_MAX,
    .run = run,
};
