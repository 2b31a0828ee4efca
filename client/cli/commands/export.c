/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/export.h"
#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/cli/help.h"

#define FORMAT_NAME_WIDTH 10

static int check_options(const ExportFormat *format, const Options *options, Error *error)
{
    _cleanup_free_ char *with_groups = export_format_names(FORMAT_TAKES_GROUPS);

    if (!format->write)
        return error_set(error, -EOPNOTSUPP, "this profctl was built without the library for %s",
                         format->name);
    if (!(format->traits & FORMAT_IS_TEXT) && !options->output)
        return error_set(error, -EINVAL, "the %s format is not text; give -o FILE", format->name);
    if (!(format->traits & FORMAT_TAKES_KALLSYMS) && options->kallsyms)
        return error_set(error, -EINVAL, "the %s format takes no --kallsyms", format->name);
    if (!(format->traits & FORMAT_TAKES_SOURCES) && options_export(options).with_sources)
        return error_set(error, -EINVAL, "the %s format takes no sources", format->name);
    if (options->by && !((format->traits & FORMAT_TAKES_GROUPS) && is_grouping(options->by)))
        return error_set(error, -EINVAL, "--by takes host or label:NAME, for %s", with_groups);
    if (options->query.fleet.url && export_check_sums(format, error) < 0)
        return -EINVAL;
    if (format->replaces == OUTPUT_RECORDING && (options->query.event || options->off_cpu))
        return error_set(error, -EINVAL, "the %s format takes no --event or --off-cpu",
                         format->name);
    if ((format->traits & FORMAT_HAS_ADDRESSES) &&
        (options->query.shows_inlined || options->query.functions.n > 0 || options->query.cpus))
        return error_set(error, -EINVAL, "the %s format takes no --inline, --function or --cpu",
                         format->name);
    if ((format->traits & FORMAT_HAS_ADDRESSES) &&
        (options->query.frames != FRAMES_ALL || options->query.folds_kernel))
        return error_set(error, -EINVAL, "the %s format takes no --frames or --fold-kernel",
                         format->name);
    if ((format->traits & FORMAT_HAS_ADDRESSES) && !(format->traits & FORMAT_FOR_COMPILER) &&
        options->query.binaries.n > 0)
        return error_set(error, -EINVAL, "the %s format takes no --binary", format->name);
    return 0;
}

static int export_as(const ExportFormat *format, const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    ExportSpec spec = options_export(options);

    int r = check_options(format, options, error) ?: select_recordings(options, &selection, error);
    if (r < 0)
        return r;
    if (format->replaces == OUTPUT_RECORDING &&
        (filter_splits_recordings(&selection.filter) ||
         (options->arguments.n > 0 &&
          (selection.filter.since_usec || selection.filter.until_usec))))
        return error_set(
            error, -EINVAL,
            "the %s format holds whole recordings, with everyone's samples of all times",
            format->name);

    return export_run(format, &spec, &selection, &diagnostics, error);
}

static int run(const Options *options, Error *error)
{
    _cleanup_free_ char *names = export_format_names(0);
    const ExportFormat *format = options->format ? export_format_find(options->format)
                                                 : export_format_of_file(options->output ?: "");

    if (!format && !options->format)
        return error_set(error, -EINVAL, "%sgive --format, one of %s",
                         options->output ? "the name of -o does not tell the format; " : "", names);
    if (!format)
        return error_set(error, -EINVAL, "--format: '%s' is not one of %s", options->format, names);
    return export_as(format, options, error);
}

static void print_formats(void)
{
    const ExportFormat *format;

    putchar('\n');
    for (size_t i = 0; (format = export_format_at(i)); i++) {
        _cleanup_free_ char *text =
            format->suffixes[0] ? must_asprintf("%s (%s)", format->summary, format->suffixes[0])
                                : NULL;

        help_print_item(format->name, FORMAT_NAME_WIDTH, text ?: format->summary);
    }
}

const Command command_export = {
    .name = "export",
    .summary = "write a profile in another format",
    .usage = "export [RECORDING...] --format FORMAT [OPTIONS]\n"
             "export [RECORDING...] -o FILE [OPTIONS]",
    .description =
        "Merges the recordings and writes them in one of the formats below. A RECORDING is an\n"
        "id, 'last' (the default) or a file. Without --format, the suffix of -o picks it.",
    .print_details = print_formats,
    .examples = "  profctl export --format folded > build.folded\n"
                "  profctl export -o build.speedscope.json\n"
                "  profctl export --label package=zlib --format profd -o zlib.profd\n"
                "  profctl export train.profd --format gcc --binary ./prog -o prog.afdo",
    .groups = OPTIONS_EXPORT | OPTIONS_READING | OPTIONS_FLEET,
    .max_arguments = SIZE_MAX,
    .run = run,
};
