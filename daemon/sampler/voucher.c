#include "daemon/sampler/voucher.h"

typedef enum Standing {
    STANDING_NONE,
    STANDING_ATTACHED,
    STANDING_EXECUTING, /* from exec to the first mmap: an EXIT now means that it is setuid */
    STANDING_EXITING,   /* truly gone, but the kernel still works on its behalf */
    STANDING_UNCHECKED, /* waits for its check, or failed it */
    STANDING_CHECKED,
} Standing;

/* A task's entry is its standing, below the time since which it holds. */
#define STANDING_BITS 3

/* A process's entry is its number of tasks, above this flag: the recorder knows its mappings. */
#define DESCRIBED 1
#define ONE_TASK 2

static Standing standing_in(uint64_t entry)
{
    return (Standing)(entry & ((1 << STANDING_BITS) - 1));
}

static Standing get(const Voucher *voucher, TaskId task)
{
    return standing_in(map_get(&voucher->tasks, map_key(task.pid, task.tid)));
}

static void set(Voucher *voucher, TaskId task, Standing standing, uint64_t time)
{
    if (get(voucher, task) == STANDING_NONE)
        map_put(&voucher->processes, task.pid, map_get(&voucher->processes, task.pid) + ONE_TASK);
    map_put(&voucher->tasks, map_key(task.pid, task.tid), time << STANDING_BITS | standing);
}

static void forget(Voucher *voucher, TaskId task)
{
    if (get(voucher, task) == STANDING_NONE)
        return;

    uint64_t process = map_get(&voucher->processes, task.pid) - ONE_TASK;
    map_remove(&voucher->tasks, map_key(task.pid, task.tid));
    if (process >= ONE_TASK)
        map_put(&voucher->processes, task.pid, process);
    else
        map_remove(&voucher->processes, task.pid);
}

static bool is_described(const Voucher *voucher, uint32_t pid)
{
    return map_get(&voucher->processes, pid) & DESCRIBED;
}

static void mark_described(Voucher *voucher, uint32_t pid)
{
    map_put(&voucher->processes, pid, map_get(&voucher->processes, pid) | DESCRIBED);
}

static TaskId task_in(const MapEntry *entry)
{
    return (TaskId){ (uint32_t)(entry->key >> 32), (uint32_t)entry->key };
}

/* A thread that execs takes the first thread's tid, and no EXIT retires its own. */
static void forget_other_threads(Voucher *voucher, TaskId task)
{
    _cleanup_vector_ TaskVector others = {};

    if (map_get(&voucher->processes, task.pid) / ONE_TASK == (get(voucher, task) != STANDING_NONE))
        return;

    MAP_FOREACH(entry, &voucher->tasks)
        if (task_in(entry).pid == task.pid && task_in(entry).tid != task.tid)
            VECTOR_PUSH(&others, task_in(entry));
    VECTOR_FOREACH(other, &others)
        forget(voucher, *other);
}

void voucher_done(Voucher *voucher)
{
    map_free(&voucher->tasks);
    map_free(&voucher->processes);
    vector_free(&voucher->wanted);
}

void voucher_observe(Voucher *voucher, const PerfRecord *record)
{
    TaskId task = { record->pid, record->tid };
    Standing standing = get(voucher, task);

    if (record->time < voucher->blind_until)
        return;

    if (perf_record_is_exec(record)) {
        voucher->awaits_exec = false;
        forget_other_threads(voucher, task);
        set(voucher, task, STANDING_EXECUTING, record->time);
        mark_described(voucher, task.pid);
    } else if (record->type == PERF_RECORD_MMAP2 && standing == STANDING_EXECUTING) {
        set(voucher, task, STANDING_ATTACHED, record->time);
    } else if (record->type == PERF_RECORD_FORK && is_described(voucher, record->parent.pid)) {
        set(voucher, task, STANDING_ATTACHED, record->time);
        mark_described(voucher, task.pid);
    } else if (record->type == PERF_RECORD_EXIT && standing == STANDING_ATTACHED) {
        set(voucher, task, STANDING_EXITING, record->time);
    } else if (record->type == PERF_RECORD_EXIT) {
        forget(voucher, task);
    }
}

static bool was_checked_by(const Voucher *voucher, TaskId task, uint64_t time)
{
    uint64_t entry = map_get(&voucher->tasks, map_key(task.pid, task.tid));

    return !voucher->witness_has_gaps && standing_in(entry) == STANDING_CHECKED &&
           time >= entry >> STANDING_BITS;
}

/* The two streams tell of one event in either order, so this leaves the other's work alone. */
bool voucher_witness(Voucher *voucher, const PerfRecord *record)
{
    TaskId task = { record->pid, record->tid };
    Standing standing = get(voucher, task);

    if (perf_record_is_exec(record)) {
        forget_other_threads(voucher, task);
        if (standing != STANDING_EXECUTING) {
            forget(voucher, task);
            voucher_judge(voucher, task, record->time);
        }
        return false;
    }

    if (record->type == PERF_RECORD_FORK) {
        if (standing == STANDING_ATTACHED)
            return false;
        forget(voucher, task);
        if (!was_checked_by(voucher, (TaskId){ record->parent.pid, record->parent.tid },
                            record->time))
            return false;
        voucher_admit(voucher, task, record->time);
        return true;
    }

    bool is_news = was_checked_by(voucher, task, record->time);
    if (record->type == PERF_RECORD_EXIT && is_news) {
        set(voucher, task, STANDING_EXITING, record->time);
    } else if (record->type == PERF_RECORD_EXIT && standing == STANDING_CHECKED) {
        forget(voucher, task);
    } else if (record->type == PERF_RECORD_MMAP2 && is_described(voucher, task.pid) &&
               (standing == STANDING_NONE || standing == STANDING_UNCHECKED)) {
        /* The recorder misses this one, so the thread's check must tell it all of them again. */
        map_put(&voucher->processes, task.pid, map_get(&voucher->processes, task.pid) - DESCRIBED);
        voucher_judge(voucher, task, record->time);
    }
    return is_news;
}

Visibility voucher_judge(Voucher *voucher, TaskId task, uint64_t time)
{
    switch (get(voucher, task)) {
    case STANDING_ATTACHED:
        return VISIBLE_ALL;
    case STANDING_CHECKED:
        return was_checked_by(voucher, task, time) ? VISIBLE_ALL : VISIBLE_NOTHING;
    case STANDING_EXECUTING:
    case STANDING_EXITING:
        return VISIBLE_KERNEL;
    case STANDING_UNCHECKED:
        return VISIBLE_NOTHING;
    default:
        if (!voucher->awaits_exec) {
            set(voucher, task, STANDING_UNCHECKED, time);
            VECTOR_PUSH(&voucher->wanted, task);
        }
        return VISIBLE_NOTHING;
    }
}

void voucher_revoke(Voucher *voucher, uint64_t until)
{
    voucher_done(voucher);
    voucher->awaits_exec = false;
    voucher->blind_until = until;
}

bool voucher_is_waiting(const Voucher *voucher, TaskId task)
{
    return get(voucher, task) == STANDING_UNCHECKED;
}

bool voucher_admit(Voucher *voucher, TaskId task, uint64_t time)
{
    bool was_described = is_described(voucher, task.pid);

    set(voucher, task, STANDING_CHECKED, time);
    mark_described(voucher, task.pid);
    return !was_described;
}

void voucher_sweep(Voucher *voucher, uint64_t time)
{
    _cleanup_vector_ TaskVector stale = {};

    MAP_FOREACH(entry, &voucher->tasks)
        if ((standing_in(entry->value) == STANDING_EXITING ||
             standing_in(entry->value) == STANDING_UNCHECKED) &&
            entry->value >> STANDING_BITS < time)
            VECTOR_PUSH(&stale, task_in(entry));
    VECTOR_FOREACH(task, &stale)
        forget(voucher, *task);
}
