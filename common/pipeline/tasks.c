/* Records can be lost, so any of them may name a task that is unknown or should be gone. */
#include "common/pipeline/tasks.h"

#include <stdio.h>

#include "common/base/clock.h"

#define UNKNOWN_NAME "[unknown]"
#define REMEMBER_EXITS_USEC ((int64_t)(2 * USEC_PER_SEC))

static void set_name(char name[FULL_NAME_SIZE], const char *from)
{
    snprintf(name, FULL_NAME_SIZE, "%s", from);
}

/* Whether the kernel would show FULL as NAME. */
static bool is_short_for(const char *name, const char *full)
{
    return strncmp(name, full, TASK_NAME_SIZE - 1) == 0;
}

static void remember_exit(Tasks *tasks, const Thread *thread, int64_t time)
{
    if (time - tasks->exited_since > REMEMBER_EXITS_USEC) {
        map_free(&tasks->exited[1]);
        tasks->exited[1] = TAKE_VALUE(tasks->exited[0], (Map){});
        tasks->exited_since = time;
    }
    if (thread->row)
        map_put(&tasks->exited[0], map_key(thread->process->pid, thread->tid), thread->row);
}

static void end_thread(Tasks *tasks, Thread *thread, int64_t time)
{
    writer_update_thread(tasks->writer, thread->row, thread->name, time);
    map_remove(&tasks->threads, thread->tid);
    LIST_REMOVE(thread, link);
    free(thread);
}

static void end_process(Tasks *tasks, Process *process, int64_t time)
{
    for (Thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        end_thread(tasks, thread, time);
    }
    writer_update_process(tasks->writer, process->row, process->name, time);
    map_remove(&tasks->processes, process->pid);
    space_unref(process->space);
    free(process);
}

/* Replaces any process of the same pid. */
static Process *start_process(Tasks *tasks, const ProcessRow *row, int64_t time)
{
    Process *process = NEW(Process), *old = map_get_pointer(&tasks->processes, row->pid);

    process->pid = row->pid;
    process->started = row->started;
    process->row = writer_add_process(tasks->writer, row);
    set_name(process->name, row->name);

    if (old)
        end_process(tasks, old, time);
    map_put_pointer(&tasks->processes, process->pid, process);
    return process;
}

static Thread *start_thread(Tasks *tasks, Process *process, uint32_t tid, const char *name,
                            int64_t time)
{
    Thread *thread = NEW(Thread), *old = map_get_pointer(&tasks->threads, tid);

    thread->tid = tid;
    thread->process = process;
    thread->row = writer_add_thread(tasks->writer,
                                    &(ThreadRow){ process->row, tid, name, time, TIME_UNKNOWN });
    set_name(thread->name, name);

    if (old)
        end_thread(tasks, old, time);
    LIST_INSERT_HEAD(&process->threads, thread, link);
    map_put_pointer(&tasks->threads, tid, thread);
    return thread;
}

static Process *get_process(Tasks *tasks, uint32_t pid, int64_t time)
{
    return map_get_pointer(&tasks->processes, pid)
               ?: start_process(tasks,
                                &(ProcessRow){ 0, pid, UNKNOWN_NAME, TIME_UNKNOWN, TIME_UNKNOWN },
                                time);
}

static Thread *find_thread(const Tasks *tasks, uint32_t pid, uint32_t tid)
{
    Thread *thread = map_get_pointer(&tasks->threads, tid);

    return thread && thread->process->pid == pid ? thread : NULL;
}

static Thread *get_thread(Tasks *tasks, uint32_t pid, uint32_t tid, int64_t time)
{
    Thread *thread = find_thread(tasks, pid, tid);
    if (thread)
        return thread;

    Process *process = get_process(tasks, pid, time);
    return start_thread(tasks, process, tid, process->name, TIME_UNKNOWN);
}

static void apply_fork(Tasks *tasks, const CleanRecord *record, int64_t time)
{
    const Thread *parent = get_thread(tasks, record->parent.pid, record->parent.tid, time);
    Process *process = parent->process;
    char name[FULL_NAME_SIZE];

    set_name(name, parent->name);
    if (record->pid != process->pid) {
        AddressSpace *space = space_ref(process->space);
        process = start_process(
            tasks, &(ProcessRow){ process->row, record->pid, name, time, TIME_UNKNOWN }, time);
        process->space = space;
    }
    start_thread(tasks, process, record->tid, name, time);
}

static void apply_exec(Tasks *tasks, const CleanRecord *record, int64_t time)
{
    const Process *old = map_get_pointer(&tasks->processes, record->pid);
    ProcessRow row = { old ? old->row : 0, record->pid, record->name, time, TIME_UNKNOWN };
    Process *process = start_process(tasks, &row, time);

    process->is_starting = true;
    start_thread(tasks, process, record->tid, record->name, time);
}

static void rename_process(Tasks *tasks, Process *process, const char *name)
{
    set_name(process->name, name);
    writer_update_process(tasks->writer, process->row, name, TIME_UNKNOWN);
}

static void rename_thread(Tasks *tasks, Thread *thread, const char *name)
{
    set_name(thread->name, name);
    writer_update_thread(tasks->writer, thread->row, thread->name, TIME_UNKNOWN);
    if (thread->tid == thread->process->pid)
        rename_process(tasks, thread->process, name);
}

static void apply_rename(Tasks *tasks, const CleanRecord *record, int64_t time)
{
    Thread *thread = get_thread(tasks, record->pid, record->tid, time);

    if (!is_short_for(record->name, thread->name))
        rename_thread(tasks, thread, record->name);
}

static void apply_mmap(Tasks *tasks, const CleanRecord *record, int64_t time, MappedFile *file)
{
    Process *process = get_process(tasks, record->pid, time);
    const char *slash = strrchr(file->path, '/');

    /* The first is the executable. x86_64-linux-gnu-gcc and -ld differ only past the cut. */
    if (!process->space && slash && strlen(slash + 1) >= TASK_NAME_SIZE &&
        is_short_for(process->name, slash + 1))
        rename_thread(tasks, get_thread(tasks, record->pid, record->pid, time), slash + 1);

    space_map(&process->space,
              &(Mapping){ record->mmap.start, record->mmap.start + record->mmap.length,
                          record->mmap.offset, file });
}

static void apply_found_process(Tasks *tasks, const CleanRecord *record, int64_t time)
{
    Process *process = map_get_pointer(&tasks->processes, record->pid);

    if (process &&
        (is_short_for(record->name, process->name) || streq(process->name, UNKNOWN_NAME))) {
        space_unref(TAKE_PTR(process->space));
        rename_process(tasks, process, record->name);
    } else {
        start_process(tasks,
                      &(ProcessRow){ process ? process->row : 0, record->pid, record->name,
                                     TIME_UNKNOWN, TIME_UNKNOWN },
                      time);
    }
}

static void apply_exit(Tasks *tasks, const CleanRecord *record, int64_t time)
{
    Thread *thread = find_thread(tasks, record->pid, record->tid);
    if (!thread)
        return;

    Process *process = thread->process;
    remember_exit(tasks, thread, time);
    if (LIST_FIRST(&process->threads) == thread && !LIST_NEXT(thread, link))
        end_process(tasks, process, time);
    else
        end_thread(tasks, thread, time);
}

void tasks_apply(Tasks *tasks, const CleanRecord *record, int64_t time, MappedFile *file)
{
    switch (record->type) {
    case CLEAN_FORK:
        apply_fork(tasks, record, time);
        break;
    case CLEAN_EXEC:
        apply_exec(tasks, record, time);
        break;
    case CLEAN_RENAME:
    case CLEAN_FOUND_THREAD:
        apply_rename(tasks, record, time);
        break;
    case CLEAN_FOUND_PROCESS:
        apply_found_process(tasks, record, time);
        break;
    case CLEAN_EXIT:
        apply_exit(tasks, record, time);
        break;
    case CLEAN_MMAP:
        apply_mmap(tasks, record, time, file);
        break;
    default:
        break;
    }
}

uint32_t tasks_find(Tasks *tasks, uint32_t pid, uint32_t tid, int64_t time, Process **ret_process)
{
    uint64_t key = map_key(pid, tid);
    uint64_t row = find_thread(tasks, pid, tid)
                       ? 0
                       : map_get(&tasks->exited[0], key) ?: map_get(&tasks->exited[1], key);
    if (row) {
        *ret_process = NULL;
        return (uint32_t)row;
    }

    const Thread *thread = get_thread(tasks, pid, tid, time);
    *ret_process = thread->process;
    return thread->row;
}

void tasks_done(Tasks *tasks)
{
    MAP_FOREACH(entry, &tasks->threads)
        free(map_pointer(entry->value));
    MAP_FOREACH(entry, &tasks->processes) {
        Process *process = map_pointer(entry->value);
        space_unref(process->space);
        free(process);
    }
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    ARRAY_FOREACH(exited, tasks->exited)
        map_free(exited);
}
