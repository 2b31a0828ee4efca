/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/task-access.h"

#include "common/base/clock.h"

#define CHECK_INTERVAL_NSEC NSEC_PER_SEC
/* An exec maps a program, its interpreter and the vDSO. */
#define HELD_BYTES_MAX MIB

typedef struct MemberProcess {
    bool is_visible;
    bool is_synthesized; /* the recorder knows its mappings */
    bool is_executing;
    uint64_t visible_from; /* its mappings before this are known from /proc, or are hidden */
    uint64_t exec_time, next_check;
    Buffer held; /* sanitized records */
} MemberProcess;

static MemberProcess *find(const TaskAccess *access, uint32_t pid)
{
    return map_get_pointer(&access->processes, pid);
}

static MemberProcess *find_or_add(TaskAccess *access, uint32_t pid)
{
    MemberProcess *process = find(access, pid);

    if (!process)
        map_put_pointer(&access->processes, pid, process = NEW(MemberProcess));
    return process;
}

static void set_executing(TaskAccess *access, MemberProcess *process, bool is_executing)
{
    access->n_executing += is_executing - TAKE_VALUE(process->is_executing, is_executing);
    vector_free(&process->held);
}

static void forget(TaskAccess *access, uint32_t pid)
{
    _cleanup_free_ MemberProcess *process = find(access, pid);

    if (process)
        set_executing(access, process, false);
    map_remove(&access->processes, pid);
}

void task_access_done(TaskAccess *access)
{
    MAP_FOREACH(entry, &access->processes) {
        _cleanup_free_ MemberProcess *process = map_pointer(entry->value);

        vector_free(&process->held);
    }
    map_free(&access->processes);
    vector_free(&access->to_check);
}

static void synthesize(TaskAccess *access, MemberProcess *process, TaskId task, uint64_t now)
{
    process->is_synthesized = true;
    if (access->synthesize(access->sanitizer, task, now)) {
        process->visible_from = now;
        access->has_new_mappings = true;
    }
}

void task_access_admit(TaskAccess *access, uint32_t pid, uint64_t now)
{
    MemberProcess *process = find_or_add(access, pid);

    process->is_visible = true;
    process->visible_from = now;
    synthesize(access, process, (TaskId){ pid, pid }, now);
}

/* For a process that the kernel has just shown to be visible. */
static void show(TaskAccess *access, MemberProcess *process, TaskId task, uint64_t now)
{
    process->is_visible = true;
    if (process->is_synthesized)
        return;

    /* After a gap, the check also tells the collector of the process again. */
    synthesize(access, process, task, now);
    VECTOR_PUSH(&access->to_check, task.pid);
}

static void add_child(TaskAccess *access, uint32_t pid, bool is_visible, bool is_synthesized)
{
    forget(access, pid);
    *find_or_add(access, pid) =
        (MemberProcess){ .is_visible = is_visible, .is_synthesized = is_synthesized };
}

void task_access_fork(TaskAccess *access, const PerfRecord *record, bool is_hidden, uint64_t now)
{
    if (record->pid != record->parent.pid)
        add_child(access, record->pid, !is_hidden, !is_hidden);
    if (is_hidden)
        return;

    show(access, find_or_add(access, record->parent.pid),
         (TaskId){ record->parent.pid, record->parent.tid }, now);
    sanitizer_add_sideband(access->sanitizer, record);
}

void task_access_begin_exec(TaskAccess *access, const PerfRecord *record)
{
    MemberProcess *process = find_or_add(access, record->pid);

    /* Both reports of an exec's start precede its mappings. So any that are held are of an earlier
     * exec whose access decision was lost, and must not pass under this one's. */
    if (!process->is_executing || process->held.n > 0) {
        set_executing(access, process, true);
        process->exec_time = record->time;
    }
}

static void add_arguments(Sanitizer *sanitizer, const PerfRecord *exec, const char *text,
                          size_t size)
{
    StreamRecord record = { .type = STREAM_ARGUMENTS, .time = exec->time, .pid = exec->pid };

    record.arguments_size = (uint32_t)size;
    size_t position = stream_record_begin(&sanitizer->out, &record);
    buffer_append(&sanitizer->out, text, size);
    stream_record_end(&sanitizer->out, position);
}

void task_access_end_exec(TaskAccess *access, const PerfRecord *record, bool is_hidden,
                          const char *arguments, size_t arguments_size)
{
    MemberProcess *process = find_or_add(access, record->pid);
    Sanitizer *sanitizer = access->sanitizer;
    PerfRecord exec = *record;

    if (process->is_executing)
        exec.time = process->exec_time;

    /* For the owner, a hidden program ends as it begins. */
    if (!is_hidden || process->is_visible)
        sanitizer_add_name(sanitizer, STREAM_EXEC, &exec);
    if (is_hidden && process->is_visible)
        sanitizer_add_sideband(sanitizer,
                               &(PerfRecord){ PERF_RECORD_EXIT, .pid = record->pid,
                                              .tid = record->tid, .time = record->time });

    if (is_hidden) {
        VECTOR_PUSH(&access->to_check, record->pid);
    } else {
        if (arguments_size > 0)
            add_arguments(sanitizer, &exec, arguments, arguments_size);
        buffer_append(&sanitizer->out, process->held.items, process->held.n);
        access->has_new_mappings = true;
    }
    process->is_visible = !is_hidden;
    process->is_synthesized = !is_hidden && process->held.n > 0 && exec.time >= access->gap_end;
    process->visible_from = 0;
    set_executing(access, process, false);
}

void task_access_exit(TaskAccess *access, const PerfRecord *record, bool is_last_thread)
{
    sanitizer_add_sideband(access->sanitizer, record);
    if (is_last_thread)
        forget(access, record->pid);
}

static void hold(TaskAccess *access, MemberProcess *process, const PerfRecord *record)
{
    Buffer *out = &access->sanitizer->out;
    size_t position = out->n;

    sanitizer_add_sideband(access->sanitizer, record);
    if (out->n > position && process->held.n < HELD_BYTES_MAX)
        buffer_append(&process->held, out->items + position, out->n - position);
    out->n = position;
    access->held_at = record->time;
}

void task_access_filter(TaskAccess *access, const PerfRecord *record)
{
    MemberProcess *process = find(access, record->pid);

    if (!process)
        return;

    /* The collector reports the start of an exec too, so one of the two may be lost. */
    if (perf_record_is_exec(record)) {
        task_access_begin_exec(access, record);
    } else if (process->is_executing) {
        hold(access, process, record);
    } else if (process->is_visible && record->time >= process->visible_from) {
        sanitizer_add_sideband(access->sanitizer, record);
        access->has_new_mappings |= record->type == PERF_RECORD_MMAP2;
    }
}

void task_access_observe(TaskAccess *access, const PerfRecord *record)
{
    MemberProcess *process = find(access, record->pid);

    if (record->type == PERF_RECORD_FORK && record->pid != record->parent.pid) {
        const MemberProcess *parent = find(access, record->parent.pid);

        add_child(access, record->pid, true, parent && parent->is_synthesized);
    } else if (perf_record_is_exec(record)) {
        add_child(access, record->pid, true, record->time >= access->gap_end);
        task_access_begin_exec(access, record);
    } else if (record->type == PERF_RECORD_MMAP2) {
        if (process)
            set_executing(access, process, false);
        access->has_new_mappings = true;
    } else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        forget(access, record->pid);
    }
    sanitizer_add_sideband(access->sanitizer, record);
}

Visibility task_access_judge(TaskAccess *access, const PerfRecord *record, Visibility allowed,
                             uint64_t now)
{
    MemberProcess *process = find(access, record->pid);

    /* A hidden sample may be older than the check that has since admitted its process. */
    if (allowed == VISIBLE_NOTHING && process && record->time >= process->visible_from)
        process->is_visible = process->is_synthesized = false;
    if (allowed == VISIBLE_NOTHING && process && record->time >= process->next_check) {
        process->next_check = record->time + CHECK_INTERVAL_NSEC;
        VECTOR_PUSH(&access->to_check, record->pid);
    }
    if (allowed != VISIBLE_ALL)
        return allowed;

    process = find_or_add(access, record->pid);
    if (process->is_executing && process->exec_time >= access->gap_end)
        return VISIBLE_KERNEL;

    set_executing(access, process, false);
    show(access, process, (TaskId){ record->pid, record->tid }, now);
    return VISIBLE_ALL;
}

void task_access_note_gap(TaskAccess *access, bool has_missed_events, uint64_t now)
{
    access->gap_end = now;
    MAP_FOREACH(entry, &access->processes) {
        MemberProcess *process = map_pointer(entry->value);

        process->is_synthesized = false;
        process->is_visible &= !has_missed_events;
    }
}

bool task_access_has_live_process(const TaskAccess *access)
{
    MAP_FOREACH(entry, &access->processes)
        if (proc_is_alive((uint32_t)entry->key))
            return true;
    return false;
}
