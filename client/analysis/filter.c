#include "client/analysis/filter.h"

#include "client/analysis/pattern.h"
#include "common/base/cgroup-name.h"
#include "common/base/parse.h"

void sieve_done(Sieve *sieve)
{
    free(TAKE_PTR(sieve->unit));
    free(TAKE_PTR(sieve->cgroup));
    vector_free(&sieve->cpus);
    texts_free(&sieve->processes);
    texts_free(&sieve->threads);
    texts_free(&sieve->binaries);
    texts_free(&sieve->functions);
}

bool sieve_needs_origins(const Sieve *sieve)
{
    return sieve->has_uid || sieve->unit || sieve->cgroup;
}

bool sieve_splits_recordings(const Sieve *sieve)
{
    return sieve_needs_origins(sieve) || sieve->from_usec || sieve->to_usec || sieve->cpus.n ||
           sieve->processes.n || sieve->threads.n || sieve->binaries.n || sieve->functions.n;
}

static bool has_number(const Texts *patterns)
{
    uint64_t number;

    VECTOR_FOREACH(pattern, patterns)
        if (parse_unsigned(*pattern, UINT32_MAX, &number) == 0)
            return true;
    return false;
}

Detail sieve_detail(const Sieve *sieve)
{
    bool has_moment = sieve->from_usec || sieve->to_usec || sieve->since_usec ||
                      sieve->until_usec || sieve->cpus.n || has_number(&sieve->processes) ||
                      has_number(&sieve->threads);

    return (has_moment ? DETAIL_MOMENT : 0) | (sieve_needs_origins(sieve) ? DETAIL_ORIGIN : 0) |
           (sieve->processes.n ? DETAIL_PROCESS : 0) | (sieve->threads.n ? DETAIL_THREAD : 0) |
           (sieve->binaries.n ? DETAIL_LEAF : 0) | (sieve->functions.n ? DETAIL_STACK : 0);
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

static bool passes_process(const Sieve *sieve, const ProcessRow *process)
{
    return (!sieve->has_uid || (process->has_uid && process->uid == sieve->uid)) &&
           (!sieve->unit || cgroup_name_is_in_unit(process->cgroup ?: "", sieve->unit)) &&
           (!sieve->cgroup || cgroup_name_is_within(process->cgroup ?: "", sieve->cgroup)) &&
           passes_task(&sieve->processes, process->pid, process->name);
}

bool *sieve_pass_threads(const Sieve *sieve, const RecordingReader *recording)
{
    bool *passes = must_calloc(recording->threads.n + 1, sizeof *passes), *next = passes;

    *next++ = !sieve_needs_origins(sieve) && sieve->processes.n == 0 && sieve->threads.n == 0;
    VECTOR_FOREACH(thread, &recording->threads)
        *next++ = passes_process(sieve, &recording->processes.items[thread->process - 1]) &&
                  passes_task(&sieve->threads, thread->tid, thread->name);
    return passes;
}

Window sieve_window(const Sieve *sieve, const RecordingReader *recording)
{
    uint64_t origin = recording->info.started_usec, until = sieve->until_usec ?: UINT64_MAX;

    return (Window){ MAX(sieve->from_usec, MAX(sieve->since_usec, origin) - origin),
                     MIN(sieve->to_usec ?: UINT64_MAX, MAX(until, origin) - origin) };
}

bool sieve_passes_object(const Sieve *sieve, const ProfileObject *object)
{
    VECTOR_FOREACH(pattern, &sieve->binaries)
        if (streq(*pattern, object->identity) || pattern_matches(*pattern, object->path) ||
            pattern_matches(*pattern, basename(object->path)))
            return true;
    return sieve->binaries.n == 0;
}

bool sieve_passes_function(const Sieve *sieve, const Names *names, uint32_t function)
{
    VECTOR_FOREACH(pattern, &sieve->functions)
        if (names_function_matches(names, function, *pattern))
            return true;
    return sieve->functions.n == 0;
}
