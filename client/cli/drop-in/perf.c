/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stand-in for perf. It handles the calls that GCC's scripts make, and passes all others to the
 * real perf. */
#include "client/cli/drop-in/drop-in.h"
#include "client/formats/perf-data/input.h"
#include "client/formats/perf-data/records.h"
#include "common/base/io.h"
#include "common/elf/mapping-name.h"

static int add_mapped_files(PerfRecords *records, Error *error)
{
    const struct perf_event_header *raw;
    PerfRecord record;
    int r;

    while ((r = perf_records_next(records, &raw, error)) > 0) {
        if (raw->type != PERF_RECORD_MMAP && raw->type != PERF_RECORD_MMAP2)
            continue;

        r = perf_metadata_decode(records->metadata, raw, &record, error);
        if (r < 0)
            return r;
        if (mapping_is_of_file(record.text))
            perf_metadata_add_path(records->metadata, record.text);
    }
    return r;
}

/* GCC 16 converts only the files that list its compiler, which by default has no build-id. */
static int list_build_ids(const char *path, Error *error)
{
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_(perf_metadata_done) PerfMetadata metadata = { .info = &info };
    _cleanup_(perf_input_done) PerfInput input = {};
    _cleanup_(perf_records_done) PerfRecords records = { .metadata = &metadata };

    info_init(&info);
    int r = perf_input_open(&input, path, error);
    if (r == 0)
        r = perf_read_header(&metadata, input.data, input.size, &records.data, error);
    if (r == 0)
        r = add_mapped_files(&records, error);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %s", path, error->message);

    perf_metadata_print_build_ids(&metadata, stdout);
    return 0;
}

/* Detects any copy of this stand-in, not only the running one: two copies would exec each other for
 * ever. */
static bool is_stand_in(const char *path)
{
    _cleanup_free_ char *target = realpath(path, NULL);

    return target && (strstr(target, "/drop-in/perf") || is_same_file(target, "/proc/self/exe"));
}

static int run_real_perf(char **argv, Error *error)
{
    _cleanup_free_ char *directories = must_strdup(getenv("PATH") ?: "");

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        _cleanup_free_ char *path = must_asprintf("%s/perf", *directory ? directory : ".");

        if (!is_stand_in(path))
            execv(path, argv);
    }
    return error_set(error, -ENOENT,
                     "profd's stand-in only records, and there is no real perf on PATH");
}

static int run(int argc, char **argv, Error *error)
{
    const char *command = argc > 1 ? argv[1] : "";

    if (streq(command, "record"))
        return drop_in_record(argc - 1, argv + 1, false, error);
    if (streq(command, "buildid-list") && argc == 4 && streq(argv[2], "-i"))
        return list_build_ids(argv[3], error);

    /* On a processor that it does not know, GCC's script gives up unless this is listed. */
    if (streq(command, "list") && argc == 3 && streq(argv[2], "br_inst_retired")) {
        puts("  br_inst_retired.near_taken  [with -b, through profd]");
        return 0;
    }
    return run_real_perf(argv, error);
}

int main(int argc, char **argv)
{
    return drop_in_main(run,
                        "perf record [-b] [-e EVENT] [-c PERIOD] [-o perf.data] [--] COMMAND...\n"
                        "       perf buildid-list -i perf.data",
                        argc, argv);
}
