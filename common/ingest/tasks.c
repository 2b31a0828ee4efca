/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Records can be lost, so any of them may name a task that is unknown or should be gone. */
#include "common/ingest/tasks.h"

#include <stdio.h>

#include "common/base/clock.h"

#define UNKNOWN_NAME "[unknown]"
#define ANCESTORS_MAX 32
#define EARLIER_ROWS_MAX 1024 /* of one thread */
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

static void end_earlier_rows(Tasks *tasks, Thread *thread, int64_t time)
{
    for (uint32_t id = 1; id <= thread->earlier_rows.n; id++)
        writer_update_thread(tasks->writer, thread->earlier_rows.items[id - 1],
                             interner_text(&thread->earlier_names, id), time);
    interner_free(&thread->earlier_names);
    vector_free(&thread->earlier_rows);
}

/* Where the row for the thread's present name and origin is kept while it has others. */
static uint32_t *earlier_row(Thread *thread)
{
    uint32_t id = intern(&thread->earlier_names, map_key(thread->origin.uid, thread->origin.cgroup),
                         thread->name);

    VECTOR_EXTEND(&thread->earlier_rows, id);
    return &thread->earlier_rows.items[id - 1];
}

/* Precedes a change of the thread's name or origin. The row is used again if those come back. */
static void leave_row(Tasks *tasks, Thread *thread, int64_t time)
{
    if (!thread->row)
        return;
    if (thread->earlier_rows.n > EARLIER_ROWS_MAX)
        end_earlier_rows(tasks, thread, time);

    uint32_t *kept = earlier_row(thread);
    *kept = TAKE_VALUE(thread->row, 0);
}

static void thread_free(Thread *thread)
{
    interner_free(&thread->earlier_names);
    vector_free(&thread->earlier_rows);
    free(thread);
}

static void end_thread(Tasks *tasks, Thread *thread, int64_t time)
{
    end_earlier_rows(tasks, thread, time);
    writer_update_thread(tasks->writer, thread->row, thread->name, time);
    map_remove(&tasks->threads, thread->tid);
    LIST_REMOVE(thread, link);
    thread_free(thread);
}

static void update_process_rows(Tasks *tasks, const Process *process)
{
    VECTOR_FOREACH(row, &process->rows)
        writer_update_process(tasks->writer, row->row, process->name, process->ended);
}

Process *process_ref(Process *process)
{
    process->n_holders++;
    return process;
}

static void set_runtime(Process *process, ProcessRuntime runtime)
{
    if (runtime.file)
        mapped_file_ref(runtime.file);
    if (process->runtime.file)
        mapped_file_unref(process->runtime.file);
    process->runtime = runtime;
}

void process_unref(Process *process)
{
    if (process->n_holders-- > 0)
        return;

    space_unref(process->space);
    set_runtime(process, (ProcessRuntime){});
    free(process->script_directory);
    if (process->jit)
        jit_map_free(process->jit);
    vector_free(&process->arguments);
    vector_free(&process->rows);
    free(process);
}

static void end_process(Tasks *tasks, Process *process, StreamType type, int64_t time)
{
    if (process->ended == TIME_UNKNOWN)
        process->ended = time;
    if (tasks->observer.end)
        tasks->observer.end(process, type, tasks->observer.userdata);
    for (Thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        end_thread(tasks, thread, process->ended);
    }
    update_process_rows(tasks, process);
    map_remove(&tasks->processes, process->pid);
    process_unref(process);
}

static uint32_t add_process_row(Tasks *tasks, Process *process, uint32_t parent, Origin origin)
{
    bool has_cgroup = origin.cgroup > 0 && origin.cgroup <= tasks->cgroups.n;
    uint32_t row = writer_add_process(
        tasks->writer,
        &(ProcessRow){ parent, process->pid, process->name, process->started, process->ended,
                       tasks->uses_origins && origin.uid != UID_UNKNOWN, origin.uid,
                       has_cgroup ? tasks->cgroups.items[origin.cgroup - 1] : NULL,
                       (const char *)process->arguments.items,
                       .arguments_size = process->arguments.n });

    vector_free(&process->arguments);
    VECTOR_PUSH(&process->rows, { origin, row });
    process->row = process->row ?: row;
    return row;
}

/* Replaces any process of the same pid. PARENT may be that one, or NULL. */
static Process *start_process(Tasks *tasks, const StreamRecord *record, const Process *parent,
                              const char *name, int64_t time)
{
    Process *process = NEW(Process), *old = map_get_pointer(&tasks->processes, record->pid);
    bool is_new = record->type == STREAM_FORK || record->type == STREAM_EXEC;

    *process = (Process){ .pid = record->pid,
                          .parent_pid = !parent         ? 0
                                        : parent == old ? old->parent_pid
                                                        : parent->pid,
                          .origin = { .uid = record->origin.uid },
                          .started = is_new ? time : TIME_UNKNOWN,
                          .ended = TIME_UNKNOWN };
    set_name(process->name, name);
    if (!tasks->uses_origins)
        add_process_row(tasks, process, parent ? parent->row : 0, process->origin);

    if (old)
        end_process(tasks, old, record->type, time);
    map_put_pointer(&tasks->processes, process->pid, process);
    if (tasks->observer.begin)
        tasks->observer.begin(process, record->type, tasks->observer.userdata);
    return process;
}

static void add_thread_row(Tasks *tasks, Thread *thread, uint32_t process_row)
{
    thread->row =
        writer_add_thread(tasks->writer, &(ThreadRow){ process_row, thread->tid, thread->name,
                                                       thread->started, TIME_UNKNOWN });
}

static Thread *start_thread(Tasks *tasks, Process *process, uint32_t tid, const char *name,
                            int64_t time)
{
    Thread *thread = NEW(Thread), *old = map_get_pointer(&tasks->threads, tid);

    thread->tid = tid;
    thread->process = process;
    thread->started = time;
    set_name(thread->name, name);
    if (!tasks->uses_origins)
        add_thread_row(tasks, thread, process->row);

    if (old)
        end_thread(tasks, old, time);
    LIST_INSERT_HEAD(&process->threads, thread, link);
    map_put_pointer(&tasks->threads, tid, thread);
    return thread;
}

static Process *get_process(Tasks *tasks, uint32_t pid, int64_t time)
{
    return map_get_pointer(&tasks->processes, pid)
               ?: start_process(tasks, &(StreamRecord){ .pid = pid, .origin.uid = UID_UNKNOWN },
                                NULL, UNKNOWN_NAME, time);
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
    thread = start_thread(tasks, process, tid, process->name, TIME_UNKNOWN);
    thread->is_name_guessed = true;
    return thread;
}

static void apply_fork(Tasks *tasks, const StreamRecord *record, int64_t time)
{
    const Thread *parent = get_thread(tasks, record->parent.pid, record->parent.tid, time);
    Process *process = parent->process;
    char name[FULL_NAME_SIZE];

    set_name(name, parent->name);
    if (record->pid != process->pid) {
        const Process *original = process;

        process = start_process(tasks, record, original, name, time);
        process->space = space_ref(original->space);
        process->program_address = original->program_address;
        set_runtime(process, original->runtime);
        if (original->script_directory)
            process->script_directory = must_strdup(original->script_directory);
    }
    start_thread(tasks, process, record->tid, name, time);
}

static void apply_exec(Tasks *tasks, const StreamRecord *record, int64_t time)
{
    const Process *old = map_get_pointer(&tasks->processes, record->pid);
    Process *process = start_process(tasks, record, old, record->name, time);

    process->is_starting = true;
    start_thread(tasks, process, record->tid, record->name, time);
}

static void rename_process(Tasks *tasks, Process *process, const char *name)
{
    set_name(process->name, name);
    update_process_rows(tasks, process);
}

/* The samples that the thread's present row already has get the name too. */
static void set_thread_name(Tasks *tasks, Thread *thread, const char *name)
{
    set_name(thread->name, name);
    writer_update_thread(tasks->writer, thread->row, thread->name, TIME_UNKNOWN);
    if (thread->tid == thread->process->pid)
        rename_process(tasks, thread->process, name);
}

static void apply_rename(Tasks *tasks, const StreamRecord *record, int64_t time)
{
    Thread *thread = get_thread(tasks, record->pid, record->tid, time);
    bool was_found = record->type == STREAM_FOUND_THREAD;

    /* The thread was gone when the sampler looked for it in /proc. */
    if (was_found && streq(record->name, UNKNOWN_NAME))
        return;

    bool corrects_guess = was_found && thread->is_name_guessed;
    thread->is_name_guessed = false;
    if (is_short_for(record->name, thread->name))
        return;

    if (thread->was_sampled && !corrects_guess)
        leave_row(tasks, thread, time);
    set_thread_name(tasks, thread, record->name);
}

/* A program that wants huge pages for its code copies that to anonymous memory at the same address.
 * A library could have been unloaded from there, which no record tells, but an executable cannot.
 */
static bool is_copy_of_program(const Process *process, const Mapping *mapping)
{
    const Mapping *program = space_find(process->space, process->program_address);
    const Mapping *first = space_find(process->space, mapping->start);

    return mapping->file->kind == FILE_MEMORY && program && program->file->binary &&
           binary_is_program(program->file->binary) && first && first->file == program->file;
}

static void note_runtime(Process *process, const Mapping *mapping)
{
    MappedFile *file = mapping->file;
    RuntimeLayout layout;

    if (file->runtime && runtime_place(file->runtime, file->binary, mapping->start,
                                       mapping->end - mapping->start, mapping->offset, &layout))
        set_runtime(process, (ProcessRuntime){ file, layout.anchor });
}

static void apply_mmap(Tasks *tasks, const StreamRecord *record, int64_t time, MappedFile *file)
{
    Process *process = get_process(tasks, record->pid, time);
    const char *slash = strrchr(file->path, '/');

    /* The first mapping is the executable. x86_64-linux-gnu-gcc and -ld differ only past the point
     * where the kernel truncates names. */
    if (!process->space && slash && strlen(slash + 1) >= TASK_NAME_SIZE &&
        is_short_for(process->name, slash + 1))
        set_thread_name(tasks, get_thread(tasks, record->pid, record->pid, time), slash + 1);

    Mapping mapping = { record->mmap.start, record->mmap.start + record->mmap.length,
                        record->mmap.offset, file };
    if (!process->space)
        process->program_address = mapping.start;
    if (is_copy_of_program(process, &mapping))
        mapping.start = space_find(process->space, mapping.start)->end;
    space_map(&process->space, &mapping);
    note_runtime(process, &mapping);
}

static void apply_found_process(Tasks *tasks, const StreamRecord *record, int64_t time)
{
    Process *process = map_get_pointer(&tasks->processes, record->pid);

    /* The process was gone when the sampler looked, so what we know is all that there is. */
    if (process && streq(record->name, UNKNOWN_NAME))
        return;

    if (process && process->ended == TIME_UNKNOWN &&
        (is_short_for(record->name, process->name) || streq(process->name, UNKNOWN_NAME))) {
        space_unref(TAKE_PTR(process->space));
        rename_process(tasks, process, record->name);
    } else {
        const Process *parent = process ?: map_get_pointer(&tasks->processes, record->parent_pid);

        process = start_process(tasks, record, parent, record->name, time);
    }
    process->parent_pid = record->parent_pid;
}

/* Ancestors get rows too, so that their totals include their descendants. A pid can be used again,
 * so the chain of parents may be a cycle. */
static uint32_t row_of_parent(Tasks *tasks, const Process *process, int depth)
{
    Process *parent = process->parent_pid && depth < ANCESTORS_MAX
                          ? map_get_pointer(&tasks->processes, process->parent_pid)
                          : NULL;

    if (!parent)
        return 0;
    return parent->row
               ?: add_process_row(tasks, parent, row_of_parent(tasks, parent, depth + 1),
                                  parent->origin);
}

static bool origins_are_equal(Origin a, Origin b)
{
    return a.uid == b.uid && a.cgroup == b.cgroup;
}

static uint32_t row_of_origin(Tasks *tasks, Process *process, Origin origin)
{
    VECTOR_FOREACH(row, &process->rows)
        if (origins_are_equal(row->origin, origin))
            return row->row;
    return add_process_row(tasks, process, process->row ?: row_of_parent(tasks, process, 0),
                           origin);
}

static uint32_t need_thread_row(Tasks *tasks, Thread *thread)
{
    Process *process = thread->process;

    if (!thread->row && thread->earlier_rows.n > 0)
        thread->row = *earlier_row(thread);
    if (!thread->row)
        add_thread_row(tasks, thread,
                       tasks->uses_origins ? row_of_origin(tasks, process, thread->origin)
                                           : process->row);
    return thread->row;
}

static void apply_exit(Tasks *tasks, const StreamRecord *record, int64_t time)
{
    Thread *thread = find_thread(tasks, record->pid, record->tid);
    if (!thread)
        return;

    Process *process = thread->process;
    bool is_last = LIST_FIRST(&process->threads) == thread && !LIST_NEXT(thread, link);

    /* Samples can still come while the kernel tears the thread down. */
    if (thread->was_sampled)
        need_thread_row(tasks, thread);
    remember_exit(tasks, thread, time);
    if (!is_last) {
        end_thread(tasks, thread, time);
    } else if (tasks->uses_origins) {
        process->ended = time;
        space_unref(TAKE_PTR(process->space));
    } else {
        end_process(tasks, process, STREAM_EXIT, time);
    }
}

static void apply_forget(Tasks *tasks, const StreamRecord *record)
{
    Process *process = map_get_pointer(&tasks->processes, record->pid);

    if (process)
        end_process(tasks, process, STREAM_FORGET, TIME_UNKNOWN);
}

void tasks_define_cgroup(Tasks *tasks, const char *name)
{
    VECTOR_PUSH(&tasks->cgroups, must_strdup(name));
}

void tasks_set_arguments(Tasks *tasks, const StreamView *view)
{
    Process *process = map_get_pointer(&tasks->processes, view->record.pid);

    if (!process || view->record.arguments_size == 0)
        return;

    process->arguments.n = 0;
    buffer_append(&process->arguments, view->arguments, view->record.arguments_size);
    if (process->row) {
        writer_set_arguments(tasks->writer, process->row, &process->arguments);
        vector_free(&process->arguments);
    }
}

void tasks_apply(Tasks *tasks, const StreamRecord *record, int64_t time, MappedFile *file)
{
    switch (record->type) {
    case STREAM_FORK:
        apply_fork(tasks, record, time);
        break;
    case STREAM_EXEC:
        apply_exec(tasks, record, time);
        break;
    case STREAM_RENAME:
    case STREAM_FOUND_THREAD:
        apply_rename(tasks, record, time);
        break;
    case STREAM_FOUND_PROCESS:
        apply_found_process(tasks, record, time);
        break;
    case STREAM_EXIT:
        apply_exit(tasks, record, time);
        break;
    case STREAM_FORGET:
        apply_forget(tasks, record);
        break;
    case STREAM_MMAP:
        apply_mmap(tasks, record, time, file);
        break;
    default:
        break;
    }
}

uint32_t tasks_find(Tasks *tasks, const StreamRecord *record, int64_t time, Process **ret_process)
{
    uint32_t pid = record->pid, tid = record->tid;
    uint64_t key = map_key(pid, tid);
    uint64_t row = find_thread(tasks, pid, tid)
                       ? 0
                       : map_get(&tasks->exited[0], key) ?: map_get(&tasks->exited[1], key);
    if (row) {
        *ret_process = NULL;
        return (uint32_t)row;
    }

    Thread *thread = get_thread(tasks, pid, tid, time);
    if (tasks->uses_origins && !origins_are_equal(thread->origin, record->origin)) {
        leave_row(tasks, thread, time);
        thread->origin = record->origin;
    }
    thread->was_sampled = true;
    *ret_process = thread->process->ended == TIME_UNKNOWN ? thread->process : NULL;
    return need_thread_row(tasks, thread);
}

void tasks_done(Tasks *tasks)
{
    MAP_FOREACH(entry, &tasks->threads)
        thread_free(map_pointer(entry->value));
    MAP_FOREACH(entry, &tasks->processes)
        process_unref(map_pointer(entry->value));
    texts_free(&tasks->cgroups);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    ARRAY_FOREACH(exited, tasks->exited)
        map_free(exited);
}
