/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/off-cpu.h"

#include <sys/stat.h>

#include "common/base/clock.h"
#include "daemon/shared/collector-records.h"

#define LONG_NSEC NSEC_PER_SEC
#define FORGET_NSEC (10 * NSEC_PER_SEC)

/* The period doubles each time that one second has had this many more samples. */
#define SAMPLES_PER_DOUBLING 2000
#define DOUBLINGS_MAX 20

typedef enum ThreadState {
    THREAD_RUNNING,
    THREAD_LEAVING, /* its sample has come, and its switch record has not */
    THREAD_WAITING,
    THREAD_EXITED, /* it will leave the CPU once more, for good */
} ThreadState;

typedef struct OffCpuThread {
    ThreadState state;
    TaskId task;
    bool is_preempted;
    uint64_t since;
    uint64_t stack_time; /* of the last of `stacks` to be stored */
    /* Sanitized samples; without the collector, only the first is used. */
    Buffer stacks[COLLECTOR_WAIT_SLOTS];
} OffCpuThread;

static void forget_stacks(OffCpuThread *thread_state)
{
    ARRAY_FOREACH(stack, thread_state->stacks)
        vector_free(stack);
}

static void thread_state_free(OffCpuThread *thread_state)
{
    forget_stacks(thread_state);
    free(thread_state);
}

void off_cpu_done(OffCpu *off_cpu)
{
    MAP_FOREACH(entry, &off_cpu->threads)
        thread_state_free(map_pointer(entry->value));
    map_free(&off_cpu->threads);
}

static OffCpuThread *get_thread_state(OffCpu *off_cpu, const PerfRecord *record)
{
    OffCpuThread *thread_state = map_get_pointer(&off_cpu->threads, record->tid);

    if (!thread_state)
        map_put_pointer(&off_cpu->threads, record->tid, thread_state = NEW(OffCpuThread));
    thread_state->task = (TaskId){ record->pid, record->tid };
    thread_state->since = record->time;
    return thread_state;
}

void off_cpu_assume(OffCpu *off_cpu, TaskId task, uint64_t time)
{
    off_cpu_leave(off_cpu, &(PerfRecord){ .pid = task.pid, .tid = task.tid, .time = time });
}

void off_cpu_set_stack(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility,
                       uint32_t slot)
{
    OffCpuThread *thread_state = get_thread_state(off_cpu, record);
    Sanitizer *sanitizer = off_cpu->sanitizer;

    if (thread_state->state == THREAD_EXITED || slot >= COLLECTOR_WAIT_SLOTS)
        return;

    sanitizer->event = off_cpu->event;
    size_t position = sanitizer_add_sample(sanitizer, record, visibility);
    thread_state->stacks[slot].n = 0;
    buffer_append(&thread_state->stacks[slot], sanitizer->out.items + position,
                  sanitizer->out.n - position);
    sanitizer->out.n = position;
    thread_state->stack_time = record->time;
}

bool off_cpu_has_stack_of(const OffCpu *off_cpu, uint32_t tid, uint64_t time)
{
    const OffCpuThread *thread_state = map_get_pointer(&off_cpu->threads, tid);

    return thread_state && thread_state->stack_time == time;
}

void off_cpu_hold(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility)
{
    OffCpuThread *thread_state = get_thread_state(off_cpu, record);

    off_cpu_set_stack(off_cpu, record, visibility, 0);
    if (thread_state->state != THREAD_EXITED)
        thread_state->state = THREAD_LEAVING;
}

/* For a wait whose stack is not known. Its time still counts. */
static void make_bare_sample(const OffCpu *off_cpu, const PerfRecord *record, Buffer *out)
{
    StreamRecord bare = { .type = STREAM_SAMPLE, .pid = record->pid, .tid = record->tid };

    bare.origin = off_cpu->sanitizer->origin;
    bare.sample.cpu = record->cpu;
    bare.sample.event = off_cpu->event;
    bare.sample.flags =
        off_cpu->sanitizer->wants_stacks ? STREAM_SAMPLE_CUT : STREAM_SAMPLE_LEAF_ONLY;
    out->n = 0;
    stream_record_append(out, &bare);
}

void off_cpu_leave(OffCpu *off_cpu, const PerfRecord *record)
{
    OffCpuThread *thread_state = get_thread_state(off_cpu, record);

    if (thread_state->state == THREAD_EXITED)
        return;

    if (thread_state->state != THREAD_LEAVING)
        make_bare_sample(off_cpu, record, thread_state->stacks);
    thread_state->state = THREAD_WAITING;
    thread_state->is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

/* Returns the weight of a wait of this length. */
static uint64_t weigh(OffCpu *off_cpu, uint64_t nsec, uint64_t now)
{
    if (TAKE_VALUE(off_cpu->second, now / NSEC_PER_SEC) != now / NSEC_PER_SEC)
        off_cpu->n_in_second = 0;

    uint64_t period = off_cpu->period_nsec
                      << MIN(off_cpu->n_in_second / SAMPLES_PER_DOUBLING, DOUBLINGS_MAX);
    if (nsec >= period)
        return nsec;

    off_cpu->brief_nsec += nsec;
    if (off_cpu->brief_nsec < period)
        return 0;
    off_cpu->brief_nsec -= period;
    return period;
}

static void pass_on(OffCpu *off_cpu, OffCpuThread *thread_state, Buffer *sample, uint64_t begin,
                    uint64_t now)
{
    uint64_t since = MAX(thread_state->since, begin);
    uint64_t weight = now > since ? weigh(off_cpu, now - since, now) : 0;
    StreamRecord *record = (StreamRecord *)sample->items;

    thread_state->since = now;
    if (weight == 0)
        return;

    record->time = now;
    record->sample.weight = weight;
    record->sample.flags &= ~(STREAM_SAMPLE_PREEMPTED | STREAM_SAMPLE_BLOCKED);
    record->sample.flags |=
        thread_state->is_preempted ? STREAM_SAMPLE_PREEMPTED : STREAM_SAMPLE_BLOCKED;
    buffer_append(&off_cpu->sanitizer->out, sample->items, sample->n);
    off_cpu->n_in_second++;
}

void off_cpu_add_wait(OffCpu *off_cpu, const PerfRecord *record, uint32_t slot, uint64_t nsec,
                      uint64_t begin, uint64_t end)
{
    OffCpuThread *thread_state = get_thread_state(off_cpu, record);
    _cleanup_vector_ Buffer bare = {};
    Buffer *sample = slot < COLLECTOR_WAIT_SLOTS ? &thread_state->stacks[slot] : &bare;

    if (thread_state->state == THREAD_EXITED)
        return;
    if (sample->n == 0)
        make_bare_sample(off_cpu, record, sample);

    ((StreamRecord *)sample->items)->sample.cpu = record->cpu;
    thread_state->is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    thread_state->since = record->time - MIN(record->time, nsec);
    pass_on(off_cpu, thread_state, sample, begin, MIN(record->time, end));
}

StreamSample *off_cpu_repeat_stack(OffCpu *off_cpu, const PerfRecord *record, uint32_t slot)
{
    const OffCpuThread *thread_state = map_get_pointer(&off_cpu->threads, record->tid);
    const Buffer *stack =
        thread_state && slot < COLLECTOR_WAIT_SLOTS ? &thread_state->stacks[slot] : NULL;
    Buffer *out = &off_cpu->sanitizer->out;
    _cleanup_vector_ Buffer bare = {};
    size_t position = out->n;

    if (!stack || stack->n == 0) {
        make_bare_sample(off_cpu, record, &bare);
        stack = &bare;
    }
    buffer_append(out, stack->items, stack->n);

    StreamRecord *copy = (StreamRecord *)(out->items + position);
    copy->time = record->time;
    copy->sample.cpu = record->cpu;
    copy->sample.flags = (copy->sample.flags & ~STREAM_SAMPLE_PREEMPTED) | STREAM_SAMPLE_BLOCKED;
    return &copy->sample;
}

void off_cpu_return(OffCpu *off_cpu, const PerfRecord *record, uint64_t begin, uint64_t end)
{
    OffCpuThread *thread_state = map_get_pointer(&off_cpu->threads, record->tid);

    if (thread_state && thread_state->state == THREAD_WAITING) {
        pass_on(off_cpu, thread_state, thread_state->stacks, begin, MIN(record->time, end));
        thread_state->state = THREAD_RUNNING;
    }
}

void off_cpu_observe(OffCpu *off_cpu, const PerfRecord *record)
{
    OffCpuThread *thread_state = map_get_pointer(&off_cpu->threads, record->tid);

    if (record->type == PERF_RECORD_EXIT) {
        thread_state = get_thread_state(off_cpu, record);
        thread_state->state = THREAD_EXITED;
        forget_stacks(thread_state);
    } else if (thread_state && record->type == PERF_RECORD_SAMPLE) {
        /* If the thread still seems to wait, the record of its return was lost. */
        if (thread_state->state == THREAD_WAITING)
            thread_state->state = THREAD_RUNNING;
    } else if (thread_state && thread_state->state == THREAD_EXITED &&
               (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_MMAP2)) {
        /* A new task has its number, or the exit was that of a setuid exec. */
        thread_state->state = THREAD_RUNNING;
    }
}

/* The record of a thread's exit can have been lost. */
static bool exists(TaskId task)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/task/%u", task.pid, task.tid);

    return stat(path, &(struct stat){}) == 0;
}

void off_cpu_flush(OffCpu *off_cpu, uint64_t begin, uint64_t now, bool is_last)
{
    _cleanup_vector_ IdVector stale = {};

    MAP_FOREACH(entry, &off_cpu->threads) {
        OffCpuThread *thread_state = map_pointer(entry->value);

        if (thread_state->state == THREAD_WAITING &&
            (is_last || thread_state->since + LONG_NSEC <= now) && exists(thread_state->task))
            pass_on(off_cpu, thread_state, thread_state->stacks, begin, now);
        else if (thread_state->since + FORGET_NSEC <= now &&
                 (thread_state->state == THREAD_EXITED || !exists(thread_state->task)))
            VECTOR_PUSH(&stale, (uint32_t)entry->key);
    }
    VECTOR_FOREACH(tid, &stale) {
        thread_state_free(map_get_pointer(&off_cpu->threads, *tid));
        map_remove(&off_cpu->threads, *tid);
    }
}
