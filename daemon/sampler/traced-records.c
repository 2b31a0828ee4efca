/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/traced-records.h"

#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/recording/rows.h"
#include "daemon/shared/syscall-names.h"

static StreamRecord make_record(StreamType type, const CollectorRecord *from,
                                const Pipeline *pipeline)
{
    return (StreamRecord){
        .type = type, .time = MIN(from->time, pipeline->end), .pid = from->pid, .tid = from->tid
    };
}

static EventKind kind_of_sample(const CollectorSample *head)
{
    switch (head->record.type) {
    case RECORD_ALLOCATION:
        return EVENT_KIND_HEAP_ALLOCATED;
    case RECORD_SYSCALL_STACK:
        return EVENT_KIND_SYSCALLS;
    default:
        return EVENT_KIND_WAKERS;
    }
}

void traced_sample_take(const CollectorSample *head, const PerfRecord *record, Pipeline *pipeline)
{
    EventKind kind = kind_of_sample(head);
    int event = plan_find_kind(&pipeline->job->plan, kind);
    if (event < 0)
        return;

    StreamSample *sample = pipeline_add_traced_sample(
        pipeline, &(Sample){ record, (uint32_t)event, VISIBLE_ALL, .uid = head->uid });
    if (!sample) {
        pipeline->lost_allocations += kind == EVENT_KIND_HEAP_ALLOCATED;
        return;
    }

    if (kind == EVENT_KIND_HEAP_ALLOCATED) {
        sample->address = head->address;
        sample->flags |= head->record.flags & RECORD_WHOLE_BLOCK ? STREAM_SAMPLE_WHOLE_BLOCK : 0;
    } else if (kind == EVENT_KIND_SYSCALLS) {
        sample->syscall.key = head->index;
        sample->syscall.nsec = head->nsec;
    } else {
        sample->flags |= STREAM_SAMPLE_WAKER;
    }
}

static void take_usage(const CollectorUsage *from, Pipeline *pipeline)
{
    StreamRecord record = make_record(STREAM_USAGE, &from->record, pipeline);
    int status = (int)from->wait_status;

    record.usage.usage = from->usage;
    record.usage.rss_bytes = from->rss_bytes;
    record.usage.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (status == COLLECTOR_STILL_RUNS)
        record.usage.exit_status = -1;
    stream_record_append(&pipeline->sanitizer.out, &record);
}

/* NAMES are those of the directory and of its ancestors, each ended by NUL. */
static void take_directory(const CollectorRecord *from, const char *names, size_t size,
                           Pipeline *pipeline)
{
    StreamRecord record = make_record(STREAM_DIRECTORY, from, pipeline);
    Buffer *out = &pipeline->sanitizer.out;
    size_t position = stream_record_begin(out, &record);

    while (size > 0) {
        const char *before = memrchr(names, '\0', size - 1);
        size_t start = before ? (size_t)(before + 1 - names) : 0;

        VECTOR_PUSH(out, '/');
        buffer_append(out, names + start, size - 1 - start);
        size = start;
    }
    buffer_append_string(out, out->n == position + sizeof record ? "/" : "");
    stream_record_end(out, position);
}

/* PATH has SIZE bytes with its NUL, or is NULL for a record of counts. */
static void take_syscalls(const CollectorEvent *from, const char *path, size_t size,
                          Pipeline *pipeline)
{
    StreamRecord record =
        make_record(path ? STREAM_PATH : STREAM_SYSCALLS, &from->record, pipeline);
    uint32_t key = from->syscalls.key & (2 * SYSCALL_32_BIT - 1);
    Buffer *out = &pipeline->sanitizer.out;

    VECTOR_EXTEND(&pipeline->syscall_names, key + 1);
    char **name = &pipeline->syscall_names.items[key];
    if (!*name)
        *name = syscall_name(key);

    /* A thread's calls follow each other, and the first can have begun in a pause. */
    record.syscalls.nsec =
        MIN(from->syscalls.nsec, record.time - MIN(record.time, pipeline_counts_from(pipeline)));
    record.syscalls.calls = from->syscalls.calls;
    record.syscalls.key = key;
    record.syscalls.cpu = from->record.cpu;
    record.syscalls.has_failed = (key & SYSCALL_FAILED) != 0;

    size_t position = stream_record_begin(out, &record);
    buffer_append(out, SYSCALL_PREFIX, strlen(SYSCALL_PREFIX));
    buffer_append_string(out, *name);
    if (path) {
        buffer_append(out, path, strnlen(path, size));
        buffer_append_string(out, size >= COLLECTOR_PATH_BYTES ? "..." : "");
    }
    stream_record_end(out, position);
}

static void take_heap(const CollectorEvent *from, Pipeline *pipeline)
{
    StreamRecord record = make_record(STREAM_HEAP, &from->record, pipeline);

    record.heap.type = from->heap.type;
    record.heap.address = from->heap.address;
    stream_record_append(&pipeline->sanitizer.out, &record);
}

static void take_undumpable(const CollectorRecord *from, Pipeline *pipeline)
{
    StreamRecord record = make_record(STREAM_UNDUMPABLE, from, pipeline);

    stream_record_append(&pipeline->sanitizer.out, &record);
}

static void take_wakeup(const CollectorWakeup *from, Pipeline *pipeline)
{
    const CollectorRecord *head = &from->record;
    int event = plan_find_kind(&pipeline->job->plan, EVENT_KIND_WAKERS);
    uint64_t since = MAX(head->time - MIN(head->time, from->nsec), pipeline_counts_from(pipeline));
    uint64_t until = MIN(head->time, pipeline_counts_until(pipeline));

    if (event < 0 || !pipeline->off_cpu.sanitizer || until <= since ||
        pipeline->job->plan.skips_cpu[MIN(head->cpu, CPU_NUMBER_MAX)])
        return;

    PerfRecord wakee = { .pid = head->pid, .tid = head->tid, .cpu = head->cpu, .time = until };
    StreamSample *sample = off_cpu_repeat_stack(&pipeline->off_cpu, &wakee, from->slot);
    sample->event = (uint32_t)event;
    sample->weight = until - since;
    sample->waker.tid = from->waker_tid;
    memcpy(sample->waker.name, from->waker_name, sizeof sample->waker.name - 1);
}

void traced_event_take(const CollectorRecord *record, size_t size, Pipeline *pipeline)
{
    const CollectorEvent *event = (const CollectorEvent *)record;
    const char *text = (const char *)(event + 1);

    if (record->type == RECORD_USAGE && size >= sizeof(CollectorUsage))
        take_usage((const CollectorUsage *)record, pipeline);
    else if (record->type == RECORD_WAKEUP && size >= sizeof(CollectorWakeup))
        take_wakeup((const CollectorWakeup *)record, pipeline);
    else if (record->type == RECORD_DIRECTORY)
        take_directory(record, text, size - sizeof *event, pipeline);
    else if (record->type == RECORD_SYSCALLS)
        take_syscalls(event, NULL, 0, pipeline);
    else if (record->type == RECORD_PATH)
        take_syscalls(event, text, size - sizeof *event, pipeline);
    else if (record->type == RECORD_HEAP)
        take_heap(event, pipeline);
    else if (record->type == RECORD_UNDUMPABLE)
        take_undumpable(record, pipeline);
}

void traced_totals_take(const CollectorCounters *counters, uint64_t lost_allocations, Buffer *out)
{
    StreamRecord record = { .type = STREAM_TOTALS };

    record.totals = (StreamTotals){ counters->usage, counters->heap, counters->lost_usage,
                                    counters->lost_traced + lost_allocations };
    stream_record_append(out, &record);
}
