/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Passes on the messages of the library that `record --heap` preloads, and adds the stack to each
 * sampled allocation. A process can forge a message, which misleads only its own recordings. */
#pragma once

#include "daemon/collector/bpf/syscalls.h"

#define HEAP_BYTES_PER_MESSAGE (1024UL * 1024)

typedef struct HeapCall {
    HeapMessage message;
    void *context;
    Member *member;
    Scratch *scratch;
    __u64 budget;
} HeapCall;

static __always_inline bool send_allocation(__u32 id, BpfRecording *recording, HeapCall *call)
{
    Scratch *scratch = call->scratch;

    start_sample(bpf_get_current_task_btf(), call->member, scratch, RECORD_ALLOCATION);
    scratch->sample.record.flags = call->message.type == HEAP_WHOLE_BLOCK ? RECORD_WHOLE_BLOCK : 0;
    scratch->sample.period = call->message.weight;
    scratch->sample.address = call->message.address;
    capture_current_task(call->context, scratch, recording, 0);
    return send_sample(id, recording, scratch, &call->budget);
}

static __always_inline bool send_heap_event(__u32 id, BpfRecording *recording, const HeapCall *call)
{
    CollectorEvent event = { .heap = { call->message.type, call->message.address } };

    start_record(&event.record, RECORD_HEAP, call->member->pid, call->member->tid);
    return write_event(id, recording, &event, false);
}

static long send_heap_message(__u32 index, HeapCall *call)
{
    __u32 word = *membership_at(call->member, index);
    __u32 id = MEMBERSHIP_ID(word), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(id);
    const HeapMessage *message = &call->message;
    bool is_sent = true;

    if (!recording || !(recording->flags & WANTS_HEAP) || state != MEMBER_VISIBLE ||
        restriction_of(bpf_get_current_task_btf(), call->member, recording, state))
        return 0;

    if (!recording->is_paused) {
        __sync_fetch_and_add(&recording->counters.heap.allocations, message->counts.allocations);
        __sync_fetch_and_add(&recording->counters.heap.bytes, message->counts.bytes);
        __sync_fetch_and_add(&recording->counters.heap.frees, message->counts.frees);
    }

    /* A block that is freed during a pause is no leak. */
    if (message->type == HEAP_ALLOCATION || message->type == HEAP_WHOLE_BLOCK)
        is_sent = recording->is_paused || send_allocation(id, recording, call);
    else
        is_sent = send_heap_event(id, recording, call);
    if (!is_sent)
        __sync_fetch_and_add(&recording->counters.lost_traced, 1);
    return 0;
}

/* This hook is attached only while some recording samples allocations. */
SEC("tp_btf/sched_process_wait")
int on_heap_message(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    HeapCall call = { .context = arguments,
                      .member = find_member(task),
                      .scratch = take_scratch(SCRATCH_HEAP),
                      .budget = HEAP_BYTES_PER_MESSAGE };

    if (!call.member || !call.scratch || !read_saved_registers(task, &call.scratch->user) ||
        !is_from_heap_library(SYSCALL_WAIT4, &call.scratch->user))
        return 0;

    if (!task_is_dumpable(task))
        report_undumpable(call.member);

    void *address = (void *)syscall_argument(&call.scratch->user, false, 4);
    if (bpf_probe_read_user(&call.message, sizeof call.message, address) == 0)
        bpf_loop(call.member->n_memberships, send_heap_message, &call, 0);
    return 0;
}
