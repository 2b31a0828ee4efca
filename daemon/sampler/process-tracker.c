/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/process-tracker.h"

#include "common/base/clock.h"
#include "daemon/sampler/synthesize.h"

#define UID_TRUSTED_NSEC (20 * NSEC_PER_MSEC)
/* The kernel works for a task for a while after its EXIT. */
#define KEEP_EXITED_NSEC (2 * NSEC_PER_SEC)
#define KEEP_QUIET_NSEC (600 * NSEC_PER_SEC)
/* The pid of a task that is so far into its exit that it has none. */
#define NO_PID UINT32_MAX

typedef struct TrackedProcess {
    uint32_t uid;
    bool is_synthesized; /* the recorder has been told of the process */
    bool has_mappings;   /* the recorder also knows the mappings that its children inherit */
    bool is_executing;   /* from exec to the first mmap */
    bool has_exited;
    uint64_t uid_time, expiry;
} TrackedProcess;

static TrackedProcess *get_process(ProcessTracker *tracker, uint32_t pid, uint64_t time)
{
    TrackedProcess *process = map_get_pointer(&tracker->processes, pid);

    if (!process) {
        process = NEW(TrackedProcess);
        process->uid = UID_UNKNOWN;
        map_put_pointer(&tracker->processes, pid, process);
    }
    if (!process->has_exited)
        process->expiry = time + KEEP_QUIET_NSEC;
    return process;
}

static void read_uid(const ProcessTracker *tracker, TrackedProcess *process, uint32_t pid)
{
    uint64_t upcoming = map_get(&tracker->upcoming_uids, pid);

    process->uid_time = monotonic_nsec();
    if (upcoming)
        process->uid = (uint32_t)(upcoming - 1);
    else
        proc_read_uid(pid, &process->uid);
}

/* Reading /proc costs more than all else that we do for a process, and most are never sampled. So
 * at fork and exec we read it only for those that are likely to change their user. */
static bool may_change_user(const TrackedProcess *process)
{
    return process->uid == 0 || process->uid == UID_UNKNOWN;
}

static TrackedProcess *track(ProcessTracker *tracker, TaskId task, uint64_t time, bool is_sampled)
{
    TrackedProcess *process = get_process(tracker, task.pid, time);

    if (task.pid && (is_sampled || may_change_user(process)) &&
        time > process->uid_time + UID_TRUSTED_NSEC)
        read_uid(tracker, process, task.pid);
    tracker->sanitizer->origin = (Origin){ .uid = process->uid };
    if (!TAKE_VALUE(process->is_synthesized, true))
        process->has_mappings = synthesize_process(tracker->sanitizer, task, time);
    return process;
}

static void observe_fork(ProcessTracker *tracker, const PerfRecord *record)
{
    const TrackedProcess *parent =
        track(tracker, (TaskId){ record->parent.pid, record->parent.tid }, record->time, false);

    if (record->pid == record->parent.pid)
        return;

    *get_process(tracker, record->pid, record->time) = (TrackedProcess){
        .uid = parent->uid,
        .is_synthesized = parent->has_mappings,
        .has_mappings = parent->has_mappings,
        .expiry = record->time + KEEP_QUIET_NSEC,
    };
}

static void observe_exec(ProcessTracker *tracker, const PerfRecord *record)
{
    TrackedProcess *process = get_process(tracker, record->pid, record->time);

    /* The first thread exits when another one execs. */
    *process = (TrackedProcess){ .uid = process->uid,
                                 .is_synthesized = true,
                                 .has_mappings = true,
                                 .is_executing = true,
                                 .expiry = record->time + KEEP_QUIET_NSEC };
    if (may_change_user(process)) {
        process->uid = UID_UNKNOWN;
        read_uid(tracker, process, record->pid);
    }
}

void process_tracker_observe(ProcessTracker *tracker, const PerfRecord *record)
{
    if (record->type == PERF_RECORD_CGROUP) {
        cgroup_ids_learn(&tracker->cgroups, record->cgroup_id, record->text,
                         &tracker->sanitizer->out);
        return;
    }
    if (record->pid == 0 || record->pid == NO_PID)
        return;

    if (record->type == PERF_RECORD_FORK && record->parent.pid)
        observe_fork(tracker, record);
    else if (perf_record_is_exec(record))
        observe_exec(tracker, record);

    TrackedProcess *process = map_get_pointer(&tracker->processes, record->pid);
    if (!process)
        return;

    /* A setuid exec reports an exit, and the program runs on. */
    if (!perf_record_is_exec(record) && TAKE_VALUE(process->is_executing, false) &&
        record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        read_uid(tracker, process, record->pid);
        return;
    }
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        process->has_exited = true;
        process->expiry = record->time + KEEP_EXITED_NSEC;
    }

    tracker->sanitizer->origin = (Origin){ .uid = process->uid };
    if (process->is_synthesized || (record->type == PERF_RECORD_FORK && record->parent.pid))
        sanitizer_add_sideband(tracker->sanitizer, record);
}

Visibility process_tracker_judge(ProcessTracker *tracker, const PerfRecord *record, uint32_t uid)
{
    Sanitizer *sanitizer = tracker->sanitizer;

    if (record->pid == NO_PID || (record->pid == 0 && !tracker->sees_all_pids))
        return VISIBLE_NOTHING;

    if (uid != UID_UNKNOWN && record->pid != 0) {
        TrackedProcess *process = get_process(tracker, record->pid, record->time);

        process->uid = uid;
        process->uid_time = record->time;
    }
    track(tracker, (TaskId){ record->pid, record->tid }, record->time, true);
    if (record->pid == 0)
        return VISIBLE_IDLE;

    if (sanitizer->origin.uid == UID_UNKNOWN)
        tracker->last_miss = record->time;
    sanitizer->origin.cgroup = cgroup_ids_number(&tracker->cgroups, record->sample.cgroup_id,
                                                 record->time, &sanitizer->out);
    return VISIBLE_ALL;
}

void process_tracker_note_gap(ProcessTracker *tracker)
{
    MAP_FOREACH(entry, &tracker->processes) {
        TrackedProcess *process = map_pointer(entry->value);
        process->is_synthesized = process->is_synthesized && process->has_exited;
    }
}

void process_tracker_sweep(ProcessTracker *tracker, uint64_t now)
{
    _cleanup_vector_ IdVector expired = {};

    MAP_FOREACH(entry, &tracker->processes)
        if (((const TrackedProcess *)map_pointer(entry->value))->expiry < now)
            VECTOR_PUSH(&expired, (uint32_t)entry->key);

    VECTOR_FOREACH(pid, &expired) {
        free(map_get_pointer(&tracker->processes, *pid));
        map_remove(&tracker->processes, *pid);
        stream_record_append(&tracker->sanitizer->out,
                             &(StreamRecord){ .type = STREAM_FORGET, .time = now, .pid = *pid });
    }
}
