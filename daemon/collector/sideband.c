/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/sideband.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/elf/file-hash.h"
#include "common/elf/mapping-name.h"
#include "daemon/collector/cgroups.h"
#include "daemon/collector/event-sets.h"
#include "daemon/collector/notices.h"
#include "daemon/collector/runtimes.h"
#include "daemon/shared/machine.h"

/* A recording's queue wakes its sampler at the first of these sizes, and is full at the second. */
#define QUEUE_WAKE_BYTES (256 * KIB)
#define QUEUE_BYTES_MAX (8 * MIB)
#define SEEN_FILES_MAX 4096

/* A configure script maps the same few files a thousand times a second. To wake the sampler and the
 * recorder for each would triple their CPU time, so such mappings wake them at most this often. */
#define DEFER_NSEC (20 * NSEC_PER_MSEC)

/* Whether the file is in a directory of the package manager, and so unlikely to go soon. */
static bool is_installed(const char *path)
{
    static const char *const directories[] = {
        "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/bin/",
        "/sbin/",    "/lib/",      "/lib64/",   "/nix/store/", "/gnu/store/",
    };

    ARRAY_FOREACH(directory, directories)
        if (startswith(path, *directory))
            return true;
    return false;
}

/* Returns whether the recording has had a mapping of this file before. */
static bool note_file(CollectedRecording *recording, const PerfRecord *record)
{
    uint64_t key = file_hash(record->text, &record->mmap.identity, 0);

    if (map_get(&recording->seen_files, key))
        return true;
    if (recording->seen_files.n == SEEN_FILES_MAX)
        map_clear(&recording->seen_files);
    map_put(&recording->seen_files, key, true);
    return false;
}

/* The recorder must open a file before that is changed or its sandbox ends. A system-wide recording
 * also reads each new program's command line and user from /proc. Anonymous code may have a perf
 * map, whose lines the recorder dates as they come. */
static void schedule_mapping(CollectorState *collector, CollectedRecording *recording,
                             const PerfRecord *record)
{
    if (!recording->is_system_wide &&
        (mapping_is_anonymous(record->text) ||
         (is_installed(record->text) && note_file(recording, record)))) {
        recording->has_deferred_sideband = true;
        collector->has_deferred_sideband = true;
    } else if (recording->is_system_wide || mapping_is_of_file(record->text)) {
        recording->has_urgent_sideband = true;
    }
}

static void enqueue(CollectorState *collector, CollectedRecording *recording,
                    const struct perf_event_header *raw, const PerfRecord *record)
{
    if (record->type == PERF_RECORD_MMAP2)
        runtimes_take_mapping(collector, recording, record);
    if (recording->sideband.n >= QUEUE_BYTES_MAX) {
        recording->lost_sideband++;
        recording->gaps++;
        return;
    }

    buffer_append(&recording->sideband, raw, raw->size);
    if (record->type == PERF_RECORD_MMAP2 && !recording->timer_plan->is_background)
        schedule_mapping(collector, recording, record);
    if (recording->has_urgent_sideband || recording->sideband.n >= QUEUE_WAKE_BYTES)
        recording_wake(recording);
}

/* The BPF program reports the forks and exits of members itself. */
static void route_to_members(CollectorState *collector, const EventSet *set,
                             const struct perf_event_header *raw, const PerfRecord *record)
{
    const IdVector *route = notices_route_of(collector, record->pid);

    if (!route || (record->type != PERF_RECORD_MMAP2 && record->type != PERF_RECORD_COMM))
        return;

    VECTOR_FOREACH(id, route) {
        CollectedRecording *recording = map_get_pointer(&collector->recordings, *id);

        if (recording &&
            (recording->sideband_events == set || recording->old_sideband_events == set))
            enqueue(collector, recording, raw, record);
    }
}

static void take_record(CollectorState *collector, const PerfLayout *layout,
                        const struct perf_event_header *raw)
{
    PerfRecord record;

    if (perf_record_decode(layout, raw, raw->size, &record) < 0 || record.type == PERF_RECORD_LOST)
        return;
    const EventSet *set = map_get_pointer(&collector->sets_by_event_id, record.id);
    if (!set)
        return;

    if (!set->is_sideband) {
        VECTOR_FOREACH(user, &set->users)
            (*user)->throttles += record.type == PERF_RECORD_THROTTLE;
        return;
    }

    if (record.type == PERF_RECORD_MMAP2 && set->has_doorbell)
        collector->last_mapping_time = MAX(collector->last_mapping_time, record.time);
    if (!set->is_system_wide) {
        route_to_members(collector, set, raw, &record);
        return;
    }
    VECTOR_FOREACH(user, &set->users)
        enqueue(collector, *user, raw, &record);
}

/* The ring's own LOST records come late, and do not tell whose the records were. */
static void count_losses(CollectorState *collector, uint32_t cpu)
{
    EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link) {
        uint64_t lost = set->is_sideband ? sideband_take_lost(set, cpu) : 0;

        VECTOR_FOREACH(user, &set->users) {
            (*user)->lost_sideband += lost;
            (*user)->gaps += lost > 0;
        }
    }
}

/* A child's records can be routed only after the notice of its fork, which was written before them.
 * So the rings' ends are noted first, then the notices are taken, and then the rings are read. */
void sideband_read(CollectorState *collector)
{
    static const Plan no_events;
    struct perf_event_attr attr = plan_role_attr(&no_events, ROLE_SIDEBAND);
    PerfLayout layout = perf_layout_of(&attr);
    bool had_old_sideband = TAKE_VALUE(collector->has_old_sideband, false);

    VECTOR_FOREACH(rings, &collector->cpus)
        if (rings->sideband.page)
            ring_snapshot(&rings->sideband);
    notices_take(collector);

    VECTOR_FOREACH(rings, &collector->cpus) {
        Ring *ring = &rings->sideband;
        if (ring->tail == ring->head)
            continue;

        for (const struct perf_event_header *raw; (raw = ring_peek(ring)); ring_advance(ring, raw))
            take_record(collector, &layout, raw);
        ring_release(ring);
        if (ring_take_fullest(ring) + SIDEBAND_RECORD_MAX > ring->size)
            count_losses(collector, (uint32_t)(rings - collector->cpus.items));
    }
    notices_expire_routes(collector);
    if (had_old_sideband && !collector->has_old_sideband)
        cgroups_release_old_sideband(collector);
}

bool sideband_pass_deferred(CollectorState *collector)
{
    uint64_t now = monotonic_nsec();

    if (!collector->has_deferred_sideband)
        return false;
    if (now < collector->deferred_until)
        return true;

    collector->has_deferred_sideband = false;
    collector->deferred_until = now + DEFER_NSEC;
    MAP_FOREACH(entry, &collector->recordings) {
        CollectedRecording *recording = map_pointer(entry->value);

        if (TAKE_VALUE(recording->has_deferred_sideband, false)) {
            recording->has_urgent_sideband = true;
            recording_wake(recording);
        }
    }
    return false;
}
