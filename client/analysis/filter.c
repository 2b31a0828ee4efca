/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/filter.h"

#include "client/analysis/pattern.h"
#include "common/base/cgroup-name.h"
#include "common/base/parse.h"

void filter_done(SampleFilter *filter)
{
    free(TAKE_PTR(filter->unit));
    free(TAKE_PTR(filter->cgroup));
    vector_free(&filter->cpus);
    texts_free(&filter->processes);
    texts_free(&filter->threads);
    texts_free(&filter->binaries);
    texts_free(&filter->functions);
}

bool filter_needs_origins(const SampleFilter *filter)
{
    return filter->has_uid || filter->unit || filter->cgroup;
}

bool filter_splits_recordings(const SampleFilter *filter)
{
    return filter_needs_origins(filter) || filter->from_usec || filter->to_usec || filter->cpus.n ||
           filter->processes.n || filter->threads.n || filter->binaries.n || filter->functions.n;
}

static bool has_number(const Texts *patterns)
{
    uint64_t number;

    VECTOR_FOREACH(pattern, patterns)
        if (parse_unsigned(*pattern, UINT32_MAX, &number) == 0)
            return true;
    return false;
}

Detail filter_detail(const SampleFilter *filter)
{
    bool needs_instance = filter->from_usec || filter->to_usec || filter->since_usec ||
                          filter->until_usec || filter->cpus.n || has_number(&filter->processes) ||
                          has_number(&filter->threads);

    return (needs_instance ? DETAIL_INSTANCE : 0) |
           (filter_needs_origins(filter) ? DETAIL_ORIGIN : 0) |
           (filter->processes.n ? DETAIL_PROCESS : 0) | (filter->threads.n ? DETAIL_THREAD : 0) |
           (filter->binaries.n ? DETAIL_LEAF : 0) | (filter->functions.n ? DETAIL_STACK : 0);
}

static bool passes_task(const Texts *patterns, uint32_t id, const char *name)
{
    uint64_t number;

    VECTOR_FOREACH(pattern, patterns)
        if (pattern_matches(*pattern, name) ||
            (parse_unsigned(*pattern, UINT32_MAX, &number) == 0 && number == id))
            return true;
    return patterns->n == 0;
}

static bool passes_process(const SampleFilter *filter, const ProcessRow *process)
{
    return (!filter->has_uid || (process->has_uid && process->uid == filter->uid)) &&
           (!filter->unit || cgroup_name_is_in_unit(process->cgroup ?: "", filter->unit)) &&
           (!filter->cgroup || cgroup_name_is_within(process->cgroup ?: "", filter->cgroup)) &&
           passes_task(&filter->processes, process->pid, process->name);
}

bool *filter_pass_threads(const SampleFilter *filter, const Recording *recording)
{
    bool *passes = must_calloc(recording->threads.n + 1, sizeof *passes), *next = passes;

    *next++ = !filter_needs_origins(filter) && filter->processes.n == 0 && filter->threads.n == 0;
    VECTOR_FOREACH(thread, &recording->threads)
        *next++ = passes_process(filter, &recording->processes.items[thread->process - 1]) &&
                  passes_task(&filter->threads, thread->tid, thread->name);
    return passes;
}

Window filter_window(const SampleFilter *filter, const Recording *recording)
{
    uint64_t origin = recording->info.started_usec, until = filter->until_usec ?: UINT64_MAX;

    return (Window){ MAX(filter->from_usec, MAX(filter->since_usec, origin) - origin),
                     MIN(filter->to_usec ?: UINT64_MAX, MAX(until, origin) - origin) };
}

bool filter_passes_object(const SampleFilter *filter, const ProfileObject *object)
{
    VECTOR_FOREACH(pattern, &filter->binaries)
        if (streq(*pattern, object->identity) || pattern_matches(*pattern, object->path) ||
            pattern_matches(*pattern, basename(object->path)))
            return true;
    return filter->binaries.n == 0;
}

bool filter_passes_function(const SampleFilter *filter, const Names *names, uint32_t function)
{
    VECTOR_FOREACH(pattern, &filter->functions)
        if (names_function_matches(names, function, *pattern))
            return true;
    return filter->functions.n == 0;
}
