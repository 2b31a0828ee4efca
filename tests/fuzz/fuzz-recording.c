/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording file through each analysis, and a bare block, which a checksum would keep from us. */
#include "client/analysis/callers.h"
#include "client/analysis/counter-ratios.h"
#include "client/analysis/findings.h"
#include "client/analysis/histogram.h"
#include "client/analysis/pattern.h"
#include "client/sources/file.h"
#include "common/base/io.h"
#include "common/recording/block.h"
#include "tests/fuzz/fuzz.h"

static void analyze(Profile *profile)
{
    _cleanup_(calltree_done) CallTree tree = { .marks_thread_states = true }, inverted = {};
    _cleanup_(callers_done) Callers calls = {};
    _cleanup_(build_done) Build build = {};

    Error error;

    profile_rewind(profile);
    calltree_add_profile(&tree, profile, &error);
    calltree_invert(&tree, 0, &inverted);
    calltree_sort_by_total(&inverted, &profile->names);
    callers_find(&tree, &profile->names, "main", &calls);
    VECTOR_FOREACH(function, &profile->names.functions)
        pattern_matches_function("main", function->name);

    profile_rewind(profile);
    if (build_read(profile, &build, &error) == 0) {
        Findings findings = findings_make(&build);

        findings_done(&findings);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_close_ int fd = sealed_file_create("input", data, size);
    _cleanup_free_ char *path = must_asprintf("/proc/self/fd/%d", fd);
    _cleanup_(segment_free) Segment segment = {};
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    Selection selection = { .grouping = "host",
                            .recordings = { &(RecordingRef){ &file_source, .name = path }, 1, 1 } };
    Error error;

    block_decode(&segment, data, size);
    profile_init(&profile, &selection, NULL);
    histogram_profile(&profile, size > 0 ? data[size - 1] % (HISTOGRAM_CGROUP + 1) : 0, &histogram,
                      &error);

    if (profile.recording && profile.recording->info.counts) {
        _cleanup_(counter_set_done) CounterSet set = {};

        counter_set_from_recording(profile.recording, &set);
        counter_set_compute_values(&set, NULL);
        free(ratios_make(&set, set.elapsed_usec));
    }
    if (profile.ids.n > 0)
        analyze(&profile);
    return 0;
}
