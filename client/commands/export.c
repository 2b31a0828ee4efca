#include <strings.h>
#include <sys/stat.h>

#include "client/commands/commands.h"
#include "client/export/formats.h"

static const struct {
    const char *name;
    int (*write)(Selection *selection, Output *output, Error *error);
    bool is_text, is_recording;
} formats[] = {
    { "folded", export_folded, .is_text = true },
    { "profd", export_profd, .is_recording = true },
};

static int protect_inputs(const Selection *selection, const char *path, Error *error)
{
    struct stat output, input;

    VECTOR_FOREACH(source, &selection->sources)
        if (path && source->is_file && stat(path, &output) == 0 &&
            stat(source->name, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return error_set(error, -EINVAL, "-o would replace the recording %s", source->name);
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(output_close) Output output = {};

    if (!options->format)
        return error_set(error, -EINVAL, "give --format folded or --format profd");

    ARRAY_FOREACH(format, formats) {
        if (strcasecmp(format->name, options->format) != 0)
            continue;
        if (!format->is_text && !options->output)
            return error_set(error, -EINVAL, "the %s format is not text; give -o FILE",
                             format->name);

        return selection_make(options, &selection, error)
                   ?: (format->is_recording ? 0 : protect_inputs(&selection, options->output, error))
                   ?: output_open(&output, options->output, error)
                   ?: format->write(&selection, &output, error) ?: output_commit(&output, error);
    }
    return error_set(error, -EINVAL, "unknown format '%s'; use folded or profd", options->format);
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
        "  profd   a recording file, which profctl reads anywhere without a daemon",
    .examples = "  profctl export --format folded > build.folded\n"
                "  profctl export --label package=zlib --format profd -o zlib.profd",
    .groups = OPTIONS_EXPORT | OPTIONS_INPUT | OPTIONS_FILTER,
    .max_arguments = SIZE_MAX,
    .run = run,
};
