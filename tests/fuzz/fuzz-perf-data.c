/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A perf.data through an import. What that accepts must then open, and go out again. */
#include <assert.h>
#include <unistd.h>

#include "client/analysis/histogram.h"
#include "client/formats/export.h"
#include "client/formats/perf-data/import.h"
#include "client/sources/file.h"
#include "tests/fuzz/fuzz.h"

static char path[] = "fuzz-perf-data.db";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    Selection selection = { .recordings = { &(RecordingRef){ &file_source, .name = path }, 1, 1 } };
    Error error;

    unlink(path);
    info_init(&info);
    if (perf_import(&(PerfInput){ .data = data, .size = size }, &(ImportSpec){}, path, &info,
                    &error) < 0)
        return 0;

    profile_init(&profile, &selection, NULL);
    int r = histogram_profile(&profile, HISTOGRAM_FUNCTION, &histogram, &error);
    assert(r == 0);
    export_run(export_format_find("perf"), &(ExportSpec){ .output = "fuzz-perf-data.out" },
               &selection, NULL, &error);
    return 0;
}
