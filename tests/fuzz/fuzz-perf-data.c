/* A perf.data through an import. What that accepts must then open, and go out again. */
#include <assert.h>
#include <unistd.h>

#include "client/analysis/histogram.h"
#include "client/formats/formats.h"
#include "client/formats/perf-data/import.h"
#include "tests/fuzz/fuzz.h"

static char path[] = "fuzz-perf-data.db";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_(options_done) Options options = {};
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    _cleanup_(output_close) Output output = {};
    Selection selection = { .sources = { &(Source){ .name = path, .is_file = true }, 1, 1 } };
    Error error;

    unlink(path);
    options_init(&options);
    info_init(&info);
    if (perf_import(&(PerfInput){ .data = data, .size = size }, &options, path, &info, &error) < 0)
        return 0;

    profile_init(&profile, &selection);
    int r = histogram_profile(&profile, HISTOGRAM_FUNCTION, &histogram, &error)
                ?: output_open(&output, "fuzz-perf-data.out", &error);
    assert(r == 0);
    export_perf(&options, &selection, &output, &error);
    return 0;
}
