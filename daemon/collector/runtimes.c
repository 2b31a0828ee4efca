/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/runtimes.h"

#include <bpf/bpf.h>
#include <xxhash.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/collector/notices.h"

/* Past this many, all are forgotten. */
#define KNOWN_FILES_MAX 1024

/* The seed is secret, or one user could choose a file's hash so as to get another user's key. */
static uint64_t key_of(const CollectedRecording *recording, uint64_t file)
{
    uint64_t words[] = { file, recording->is_system_wide ? UINT64_MAX : recording->client.account };
    static uint64_t seed;

    if (!seed)
        arc4random_buf(&seed, sizeof seed);
    return XXH3_64bits_withSeed(words, sizeof words, seed);
}

/* LAYOUT's anchor is relative to START. A report can be so late that the process has another. */
static void set_runtime(const CollectorState *collector, uint32_t pid, uint64_t time,
                        uint64_t start, const RuntimeLayout *layout)
{
    _cleanup_close_ int pidfd = open_pidfd((pid_t)pid);
    BpfRuntime runtime = { time, *layout }, present = {};

    if (pidfd < 0)
        return;

    runtime.layout.anchor += start;
    bpf_map_lookup_elem(collector->program.runtimes, &pidfd, &present);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
    if (present.mapped_at <= time && memcmp(&present, &runtime, sizeof runtime) != 0)
        bpf_map_update_elem(collector->program.runtimes, &pidfd, &runtime, BPF_ANY);
}

static bool follows_process(const CollectorState *collector, const CollectedRecording *recording,
                            uint32_t pid)
{
    const IdVector *route = notices_route_of(collector, pid);

    for (size_t i = 0; route && i < route->n; i++)
        if (route->items[i] == recording->id)
            return true;
    return recording->is_system_wide;
}

static void forget_files(CollectorState *collector)
{
    MAP_FOREACH(entry, &collector->runtimes)
        free(map_pointer(entry->value));
    map_clear(&collector->runtimes);
}

void runtimes_take_report(CollectorState *collector, const CollectedRecording *recording,
                          const RuntimeReport *report)
{
    uint64_t key = key_of(recording, report->file);
    RuntimeLayout *known = map_get_pointer(&collector->runtimes, key);

    if (!known) {
        if (collector->runtimes.n == KNOWN_FILES_MAX)
            forget_files(collector);
        known = NEW(RuntimeLayout);
        map_put_pointer(&collector->runtimes, key, known);
    }
    *known = report->layout;
    known->anchor -= report->start;

    if (follows_process(collector, recording, report->pid))
        set_runtime(collector, report->pid, MIN(report->time, monotonic_nsec()), report->start,
                    known);
}

void runtimes_take_mapping(const CollectorState *collector, const CollectedRecording *recording,
                           const PerfRecord *record)
{
    uint64_t key = key_of(recording, runtime_file_hash(record->text, &record->mmap));
    const RuntimeLayout *known = map_get_pointer(&collector->runtimes, key);

    if (known)
        set_runtime(collector, record->pid, record->time, record->mmap.start, known);
}
