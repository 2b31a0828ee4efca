#include <elf.h>
#include <strings.h>
#include <sys/stat.h>

#include "client/commands/commands.h"
#include "client/export/formats.h"
#include "common/base/io.h"

#define FORMAT_NAMES "folded, profd, gcc, llvm and bolt"

typedef struct Format {
    const char *name;
    Exporter *write;
    bool is_text, is_recording, takes_binaries;
} Format;

static const Format formats[] = {
    { "folded", export_folded, .is_text = true },
    { "profd", export_profd, .is_recording = true },
    { "gcc", export_gcc, .takes_binaries = true },
    { "llvm", export_llvm, .is_text = true, .takes_binaries = true },
    { "bolt", export_bolt, .is_text = true, .takes_binaries = true },
};

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return one && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_elf_file(const char *path)
{
    _cleanup_close_ int fd =
        output_is_written_in_place(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    char magic[SELFMAG];

    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int protect_inputs(const Format *format, const Options *options, const Selection *selection,
                          Error *error)
{
    VECTOR_FOREACH(source, &selection->sources)
        if (!format->is_recording && source->is_file && is_same_file(options->output, source->name))
            return error_set(error, -EINVAL, "-o would replace the recording %s", source->name);
    if (options->output && is_elf_file(options->output))
        return error_set(error, -EINVAL, "-o would replace the ELF file %s", options->output);
    return 0;
}

static int export_as(const Format *format, const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(output_close) Output output = {};

    if (!format->is_text && !options->output)
        return error_set(error, -EINVAL, "the %s format is not text; give -o FILE", format->name);
    if (!format->takes_binaries && options->binaries.n > 0)
        return error_set(error, -EINVAL, "the %s format takes no --binary", format->name);

    return selection_make(options, &selection, error)
               ?: protect_inputs(format, options, &selection, error)
               ?: output_open(&output, options->output, error)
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
        "  profd   a recording file, which profctl reads anywhere without a daemon\n"
        "  gcc     a profile of --binary for gcc -fauto-profile\n"
        "  llvm    one for clang -fprofile-sample-use\n"
        "  bolt    one for llvm-bolt -data",
    .examples = "  profctl export --format folded > build.folded\n"
                "  profctl export --label package=zlib --format profd -o zlib.profd\n"
                "  profctl export train.profd --format gcc --binary ./prog -o prog.afdo",
    .groups = OPTIONS_EXPORT | OPTIONS_INPUT | OPTIONS_FILTER,
    .max_arguments = SIZE_MAX,
    .run = run,
};
