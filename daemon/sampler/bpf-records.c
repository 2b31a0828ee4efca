/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/bpf-records.h"

#include "common/base/clock.h"
#include "daemon/sampler/traced-records.h"
#include "daemon/shared/collector-protocol.h"

void sideband_queue_done(SidebandQueue *queue)
{
    vector_free(&queue->bytes);
    vector_free(&queue->order);
}

/* Returns the record's size, or zero if there is no whole record. */
static size_t decode_sideband(const SidebandQueue *queue, size_t position, PerfRecord *ret)
{
    static const Plan no_events;
    const struct perf_event_header *header = (const void *)(queue->bytes.items + position);
    struct perf_event_attr attr = plan_role_attr(&no_events, ROLE_SIDEBAND);
    PerfLayout layout = perf_layout_of(&attr);
    size_t left = queue->bytes.n - position;

    if (left < sizeof *header || header->size > left || header->size % 8 != 0 ||
        header->type == PERF_RECORD_SAMPLE ||
        perf_record_decode(&layout, header, header->size, ret) < 0)
        return 0;
    return header->size;
}

static int compare_queued(const void *left, const void *right)
{
    const QueuedRecord *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->position, b->position);
}

void sideband_queue_sort(SidebandQueue *queue)
{
    PerfRecord record;

    queue->order.n = queue->next = 0;
    for (size_t position = 0, size; position < queue->bytes.n; position += size) {
        size = decode_sideband(queue, position, &record);
        if (size == 0)
            break;
        VECTOR_PUSH(&queue->order, { record.time, position });
    }
    VECTOR_SORT(&queue->order, compare_queued);
}

static void observe_off_cpu(Pipeline *pipeline, const PerfRecord *record)
{
    if (pipeline->off_cpu.sanitizer)
        off_cpu_observe(&pipeline->off_cpu, record);
}

void sideband_queue_release(SidebandQueue *queue, uint64_t time, Pipeline *pipeline)
{
    while (queue->next < queue->order.n && queue->order.items[queue->next].time <= time) {
        PerfRecord record = {};

        decode_sideband(queue, queue->order.items[queue->next++].position, &record);
        if (pipeline->job->plan.is_system_wide) {
            pipeline_add_sideband(pipeline, &record);
        } else {
            observe_off_cpu(pipeline, &record);
            task_access_filter(&pipeline->access, &record);
        }
    }
}

void sideband_queue_compact(SidebandQueue *queue)
{
    Buffer kept = {};

    for (size_t i = queue->next; i < queue->order.n; i++) {
        const void *record = queue->bytes.items + queue->order.items[i].position;

        buffer_append(&kept, record, ((const struct perf_event_header *)record)->size);
    }
    vector_free(&queue->bytes);
    queue->bytes = kept;
    queue->order.n = queue->next = 0;
}

static Visibility visibility_of(const CollectorRecord *record)
{
    if (record->flags & RECORD_HIDDEN)
        return VISIBLE_NOTHING;
    return record->flags & RECORD_KERNEL_ONLY ? VISIBLE_KERNEL : VISIBLE_ALL;
}

static void take_sample(const CollectorSample *head, const PerfRecord *record, Pipeline *pipeline)
{
    Sample sample = { record, head->index, visibility_of(&head->record), .uid = head->uid };

    if (head->record.type == RECORD_SAMPLE) {
        if (sample.event < pipeline->job->plan.n_events)
            pipeline_add_sample(pipeline, &sample);
        return;
    }
    if (!pipeline->off_cpu.sanitizer)
        return;

    Visibility visibility = pipeline_judge(pipeline, &sample);
    if (visibility == VISIBLE_ALL || visibility == VISIBLE_KERNEL)
        off_cpu_set_stack(&pipeline->off_cpu, record, visibility, head->index);
}

void bpf_record_take_sleeping_thread(const SleepingThread *thread, Pipeline *pipeline)
{
    PerfRecord record;

    if (collector_decode_sample(thread->sample.items, thread->sample.n, false, &record) < 0)
        return;

    record.sample.stack = thread->stack.items;
    record.sample.stack_size = thread->stack.n;
    record.sample.runtime = thread->runtime.items;
    record.sample.runtime_size = thread->runtime.n;
    take_sample((const CollectorSample *)thread->sample.items, &record, pipeline);
}

static void take_event(const CollectorEvent *event, size_t size, Pipeline *pipeline)
{
    const CollectorRecord *from = &event->record;
    PerfRecord record = {
        .pid = from->pid, .tid = from->tid, .cpu = from->cpu, .time = from->time
    };
    bool is_hidden = from->flags & RECORD_HIDDEN;
    TaskAccess *access = &pipeline->access;
    char name[TASK_NAME_SIZE] = "";

    switch (from->type) {
    case RECORD_OFF_CPU:
        record.misc = from->flags & RECORD_PREEMPTED ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0;
        if (pipeline->off_cpu.sanitizer &&
            !pipeline->job->plan.skips_cpu[MIN(from->cpu, CPU_NUMBER_MAX)])
            off_cpu_add_wait(&pipeline->off_cpu, &record, event->wait.slot, event->wait.nsec,
                             pipeline_counts_from(pipeline), pipeline_counts_until(pipeline));
        break;
    case RECORD_FORK:
        record.type = PERF_RECORD_FORK;
        record.parent.pid = event->parent.pid;
        record.parent.tid = event->parent.tid;
        observe_off_cpu(pipeline, &record);
        task_access_fork(access, &record, is_hidden, monotonic_nsec());
        break;
    case RECORD_EXEC_BEGIN:
        task_access_begin_exec(access, &record);
        break;
    case RECORD_EXEC:
        record.text = memcpy(name, event->name, sizeof name - 1);
        task_access_end_exec(access, &record, is_hidden, (const char *)(event + 1),
                             size - sizeof *event);
        break;
    case RECORD_EXIT:
        record.type = PERF_RECORD_EXIT;
        observe_off_cpu(pipeline, &record);
        task_access_exit(access, &record, from->flags & RECORD_LAST_THREAD);
        break;
    default:
        traced_event_take(from, size, pipeline);
        break;
    }
}

int bpf_record_take(const void *data, size_t size, Pipeline *pipeline)
{
    const CollectorRecord *head = data;
    PerfRecord record;

    if (size < sizeof(CollectorEvent))
        return -EBADMSG;

    switch (head->type) {
    case RECORD_SAMPLE:
    case RECORD_OFF_CPU_STACK:
        if (collector_decode_sample(data, size, true, &record) >= 0)
            take_sample(data, &record, pipeline);
        break;
    case RECORD_WAKER_STACK:
    case RECORD_SYSCALL_STACK:
    case RECORD_ALLOCATION:
        if (collector_decode_sample(data, size, true, &record) >= 0)
            traced_sample_take(data, &record, pipeline);
        break;
    default:
        take_event(data, size, pipeline);
    }
    return head->type;
}
