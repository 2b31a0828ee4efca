/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which of a recording's samples a view gets: by whose they are, when and where they were taken,
 * and what code they are in. */
#pragma once

#include "client/analysis/detail.h"
#include "client/analysis/names.h"

/* A zeroed one passes all but the idle. Of each list, one must match. */
typedef struct SampleFilter {
    bool has_uid, keeps_idle;
    uint32_t uid;
    char *unit, *cgroup;
    uint64_t since_usec, until_usec; /* since 1970 */
    uint64_t from_usec, to_usec;     /* since the recording started */
    IdVector cpus;
    Texts processes, threads; /* numbers, or patterns for names */
    Texts binaries;           /* identities, or patterns for paths or file names */
    Texts functions;          /* patterns */
} SampleFilter;

void filter_done(SampleFilter *filter);

/* Whether it asks whose a sample is. */
bool filter_needs_origins(const SampleFilter *filter);

/* Whether it asks anything that needs more than the recording's description to answer. */
bool filter_splits_recordings(const SampleFilter *filter);

/* What it asks of a sample. A number among its patterns is a pid or a tid. */
Detail filter_detail(const SampleFilter *filter);

/* By thread, from 0 for the unattributed. The caller frees it. */
bool *filter_pass_threads(const SampleFilter *filter, const Recording *recording);

/* The times that pass, from START up to END, in the recording's terms. */
typedef struct Window {
    uint64_t start, end;
} Window;

Window filter_window(const SampleFilter *filter, const Recording *recording);

bool filter_passes_object(const SampleFilter *filter, const ProfileObject *object);
bool filter_passes_function(const SampleFilter *filter, const Names *names, uint32_t function);
