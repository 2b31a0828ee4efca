/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stand-in for create_gcov: `profctl import` and `profctl export --format gcc` in one step. */
#include <getopt.h>

#include "client/cli/drop-in/drop-in.h"
#include "client/formats/export.h"
#include "client/formats/perf-data/import.h"
#include "client/pgo/producer.h"
#include "client/pgo/program.h"
#include "client/sources/query.h"
#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/log.h"

typedef struct Conversion {
    const char *binary, *profile, *output;
    uint64_t version; /* zero: whichever the binary's compiler reads */
} Conversion;

/* clang-format off */
static const struct option names[] = {
    { "binary", required_argument, NULL, 'b' },
    { "gcov", required_argument, NULL, 'o' },
    { "gcov_version", required_argument, NULL, 'v' },
    { "profile", required_argument, NULL, 'i' },
    { "profiler", required_argument, NULL, 'p' },
    { "use_lbr", optional_argument, NULL, 'l' },
    { "nouse_lbr", no_argument, NULL, 'l' },
    {},
};
/* clang-format on */

/* The profile itself says whether it has branch stacks, and who wrote it. */
static int parse(int argc, char **argv, Conversion *conversion, Error *error)
{
    int r = 0;

    for (int code; r == 0 && (code = getopt_long_only(argc, argv, ":", names, NULL)) >= 0;)
        if (code == 'b')
            conversion->binary = optarg;
        else if (code == 'o')
            conversion->output = optarg;
        else if (code == 'i')
            conversion->profile = optarg;
        else if (code == 'v')
            r = parse_gcov_version(optarg, &conversion->version, error);
        else if (code != 'l' && code != 'p')
            r = refuse_option(code, argv, error);

    if (r == 0 && optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s'", argv[optind]);
    if (r == 0 && is_same_file(conversion->output, conversion->profile))
        return error_set(error, -EINVAL, "the output would replace %s", conversion->profile);
    return r ?: output_check(conversion->output, OUTPUT_OTHER, error);
}

/* Returns the newest GCC version that built a part of the binary, or zero. */
static uint64_t find_gcc(DebugFiles *files)
{
    UnitIndex *index = debug_files_units(files);
    uint64_t newest = 0;

    VECTOR_FOREACH(unit, &index->units)
        newest = MAX(newest, producer_gcc_version(unit_index_root(index, unit)));
    return newest;
}

/* Version 2 does not tell whether its reader wants discriminators. The binary's compiler does. */
static int choose_reader(const Conversion *conversion, uint64_t *ret, Error *error)
{
    _cleanup_(debug_search_done) DebugSearch search = {};
    DebugFiles *files;

    int r = program_open(&search, conversion->binary, &files, error);
    if (r < 0)
        return r;

    uint64_t gcc = MAX(find_gcc(files), GCC_OLDEST);
    *ret = conversion->version == 1   ? GCC_OLDEST
           : conversion->version == 2 ? MIN(gcc, GCC_WITH_VERSION_3 - 1)
           : conversion->version == 3 ? GCC_WITH_VERSION_3
                                      : gcc;
    return 0;
}

/* GCC's build converts the run of each component to COMPILER_COMPONENT.fda, even if that used only
 * another stage's compiler or none, and merges the files that then exist. */
static bool is_one_of_several(const Conversion *conversion)
{
    const char *rest = startswith(basename(conversion->output), basename(conversion->binary));

    return rest && *rest == '_' && streq(strrchr(rest, '.') ?: "", ".fda");
}

/* RECORDING names an empty file, which gets the imported profile. */
static int convert(const Conversion *conversion, uint64_t gcc, const char *recording, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(info_done) RecordingInfo info = {};
    const char *binary = conversion->binary;
    Words binaries = { &binary, 1, 1 };
    Query query = { .names = { &recording, 1, 1 }, .binaries = binaries };
    ExportSpec export = { conversion->output, binaries, .gcc_version = gcc };

    info_init(&info);
    int r = perf_import_file(conversion->profile, &(ImportSpec){ binaries, .ignores_kernel = true },
                             recording, &info, error);
    if (r < 0)
        return r;
    r = query_select(&query, &selection, error);
    if (r < 0)
        return r;
    return export_run(export_format_find("gcc"), &export, &selection, &diagnostics, error);
}

static int run(int argc, char **argv, Error *error)
{
    Conversion conversion = { "a.out", "perf.data", "fbdata.afdo", 0 };
    uint64_t gcc = 0;

    int r = parse(argc, argv, &conversion, error) ?: choose_reader(&conversion, &gcc, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *recording =
        must_asprintf("%s/create_gcov-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
    _cleanup_close_ int fd = mkostemp(recording, O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, "cannot create %s: %m", recording);

    r = convert(&conversion, gcc, recording, error);
    unlink(recording);
    if ((r != -ENOMSG && r != -ESTALE) || !is_one_of_several(&conversion))
        return r;

    log_warning("%s is not written: %s", conversion.output, error->message);
    output_remove(conversion.output, OUTPUT_OTHER);
    return 0;
}

int main(int argc, char **argv)
{
    return drop_in_main(
        run, "create_gcov -binary ELF [-profile perf.data] [-gcov fbdata.afdo] [-gcov_version N]",
        argc, argv);
}
