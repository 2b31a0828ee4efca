/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides which of a recording's samples a view gets: by task, time, CPU and code. */
#pragma once

#include "client/analysis/detail.h"
#include "client/analysis/names.h"

/* A zeroed filter passes all samples except those of idle CPUs. A sample must match one entry of
 * each list that is not empty. */
typedef struct SampleFilter {
    bool has_uid, keeps_idle;
    uint32_t uid;
    char *unit, *cgroup;
    uint64_t since_usec, until_usec; /* since 1970 */
    uint64_t from_usec, to_usec;     /* since the recording started */
    IdVector cpus;
    Texts processes, threads; /* pids or tids, or patterns for names */
    Texts binaries;           /* identities (see names.h), or patterns for paths or file names */
    Texts functions;          /* patterns for names */
} SampleFilter;

void filter_done(SampleFilter *filter);

/* Whether the filter tests a sample's origin: its user, unit or cgroup. */
bool filter_needs_origins(const SampleFilter *filter);

/* Whether the filter picks samples within a recording, so that the recording's metadata is not
 * enough to apply it. `since_usec` and `until_usec` do not count. */
bool filter_splits_recordings(const SampleFilter *filter);

/* Returns the details of a sample that the filter tests. A numeric process or thread pattern is a
 * pid or a tid, and so needs DETAIL_INSTANCE. */
Detail filter_detail(const SampleFilter *filter);

/* Returns an array that tells whether each of the recording's threads passes. It is indexed by
 * thread id, and index 0 is for unattributed samples. The caller frees it. */
bool *filter_pass_threads(const SampleFilter *filter, const Recording *recording);

/* The time range that passes a filter, in microseconds since the recording started. `end` is
 * exclusive. */
typedef struct Window {
    uint64_t start, end;
} Window;

Window filter_window(const SampleFilter *filter, const Recording *recording);

bool filter_passes_object(const SampleFilter *filter, const ProfileObject *object);
bool filter_passes_function(const SampleFilter *filter, const Names *names, uint32_t function);
