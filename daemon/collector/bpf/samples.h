/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts a sample together: registers, call chain, and the part of the stack that is in use. */
#pragma once

#include "daemon/collector/bpf/output.h"

#define PAGE_BYTES 4096
/* This much is copied of a stack whose top is not known, such as a fiber's. */
#define UNKNOWN_STACK_BYTES (64UL * 1024)
/* This much is copied of a stack for which the ring has no room. */
#define SHORT_STACK_BYTES (8UL * 1024)

/* Fills in scratch->user. Returns false for a task that never runs in user mode. */
static __noinline bool read_user_registers(struct task_struct *task, Scratch *scratch)
{
    if (!task->mm || (task->flags & PF_KTHREAD))
        return false;
    bpf_probe_read_kernel(&scratch->user, sizeof scratch->user, (void *)bpf_task_pt_regs(task));
    return scratch->user.sp != 0;
}

static __noinline void start_sample(struct task_struct *task, const Member *member,
                                    Scratch *scratch, __u16 type)
{
    CollectorSample *sample = &scratch->sample;

    *sample = (CollectorSample){ .cgroup_id = cgroup_id_of(task), .uid = task->cred->euid.val };
    if (member)
        start_record(&sample->record, type, member->pid, member->tid);
    else
        start_record(&sample->record, type, pid_of(task), tid_of(task));
}

static __noinline void add_user_registers(Scratch *scratch)
{
    registers_to_perf_order(&scratch->user, scratch->words);
    scratch->sample.n_registers = N_SAMPLED_REGISTERS;
    if (registers_are_32_bit(&scratch->user))
        scratch->sample.record.flags |= RECORD_32_BIT;
}

/* Where the next words of the call chain go. Up to CHAIN_MAX of them fit, and then the branches. */
static __always_inline __u64 *end_of_chain(Scratch *scratch)
{
    return &scratch->words[at_most(scratch->sample.n_registers + scratch->sample.n_chain,
                                   N_SAMPLED_REGISTERS + CHAIN_MAX + 1)];
}

static __always_inline void extend_chain(Scratch *scratch, long bytes)
{
    if (bytes > 0)
        scratch->sample.n_chain += (__u64)bytes / sizeof(__u64);
}

static __always_inline void add_chain(void *context, Scratch *scratch, __u64 flags)
{
    if (flags & BPF_F_USER_STACK) {
        *end_of_chain(scratch) = PERF_CONTEXT_USER;
        scratch->sample.n_chain++;
    }
    extend_chain(scratch,
                 bpf_get_stack(context, end_of_chain(scratch), CHAIN_MAX * sizeof(__u64), flags));
}

/* Returns the bytes between the stack pointer and the top of its stack, or zero if that is not
 * known. The main thread's stack ends at its arguments, and any other thread's at its thread
 * pointer. */
static __always_inline __u64 stack_in_use(struct task_struct *task, __u64 sp)
{
    __u64 to_arguments = task->mm->start_stack + sizeof(__u64) - sp;
    __u64 to_thread_block = thread_pointer_of(task) - sp;
    __u64 nearer = to_arguments < to_thread_block ? to_arguments : to_thread_block;

    return nearer <= THREAD_STACK_BYTES_MAX ? nearer : 0;
}

static long probe_page(__u32 index, __u64 *address)
{
    char byte;

    if (bpf_probe_read_user(&byte, 1, (void *)*address) < 0)
        return 1;
    *address = (*address | (PAGE_BYTES - 1)) + 1;
    return 0;
}

/* The size of a copy that holds BYTES above the stack pointer. */
static __always_inline __u32 size_in_chunks(__u64 sp, __u64 bytes)
{
    if (bytes == 0)
        return 0;
    return (sp - collector_stack_start(sp) + bytes + COLLECTOR_STACK_CHUNK - 1) &
           -(__u64)COLLECTOR_STACK_CHUNK;
}

/* Sets the sample's `stack_size` to the amount of the current task's stack that should be
 * copied. */
static __noinline void measure_stack(struct task_struct *task, Scratch *scratch, __u64 limit)
{
    __u64 sp = scratch->user.sp, bytes = stack_in_use(task, sp);

    if (scratch->has_read_runtime && scratch->runtime_stack_top)
        bytes = scratch->runtime_stack_top - sp;
    if (bytes > 0 && bytes <= limit)
        scratch->sample.record.flags |= RECORD_WHOLE_STACK;
    if (bytes == 0) {
        __u64 end = sp;

        bpf_loop(UNKNOWN_STACK_BYTES / PAGE_BYTES, probe_page, &end, 0);
        bytes = end - sp;
    }
    scratch->sample.stack_size = size_in_chunks(sp, bytes < limit ? bytes : limit);
}

/* Adds the current task's registers, stack size, runtime and call chains to the sample, as far as
 * the recording wants them and RESTRICTION allows. */
static __always_inline void capture_current_task(void *context, Scratch *scratch,
                                                 const BpfRecording *recording, __u32 restriction)
{
    struct task_struct *task = bpf_get_current_task_btf();
    CollectorRecord *record = &scratch->sample.record;

    record->flags |= restriction;
    bool has_user_side = !restriction && read_user_registers(task, scratch);
    if (has_user_side && !(record->flags & RECORD_IN_KERNEL) && !scratch->sample.ip)
        scratch->sample.ip = scratch->user.ip;
    if (has_user_side && (recording->flags & WANTS_CALL_GRAPH)) {
        read_runtime(task, scratch);
        scratch->sample.runtime_size = scratch->runtime_size;
    }
    if (has_user_side && recording->stack_bytes > 0) {
        add_user_registers(scratch);
        measure_stack(task, scratch, recording->stack_bytes);
    }
    if ((record->flags & RECORD_IN_KERNEL) && restriction != RECORD_HIDDEN &&
        (recording->flags & WANTS_CALL_GRAPH))
        add_chain(context, scratch, 0);
    if (has_user_side && (recording->flags & WANTS_USER_CHAIN))
        add_chain(context, scratch, BPF_F_USER_STACK);
}

/* Sends the sample to the recording's sampler, with less of its stack if the ring is nearly full.
 * BUDGET bounds the bytes that one interrupt copies for all recordings together. */
static __noinline bool send_sample(__u32 id, BpfRecording *recording, Scratch *scratch,
                                   __u64 *budget)
{
    CollectorSample *sample = &scratch->sample;
    CollectorCounters *counters = &recording->counters;
    void *ring = find_ring(id, SAMPLER_RING);
    if (!ring)
        return false;

    __u64 head =
        sizeof *sample + sample->runtime_size +
        sizeof(__u64) * (sample->n_registers + sample->n_chain + sample->n_branches * BRANCH_WORDS);
    __u64 room = ring_room_for_samples(ring), wanted = head + sample->stack_size;
    bool is_shortened =
        sample->stack_size > SHORT_STACK_BYTES && (wanted > room || wanted > *budget);
    if (is_shortened) {
        sample->stack_size = SHORT_STACK_BYTES;
        sample->record.flags &= ~RECORD_WHOLE_STACK;
    }

    __u64 size = head + sample->stack_size;
    __u64 wakeup = choose_wakeup(ring, recording, size, sample->record.time);
    bool is_written = false;
    for (int i = 0; i < RESERVE_ATTEMPTS && size <= room && !is_written; i++)
        is_written = write_sample(ring, scratch, wakeup);

    if (is_shortened || !is_written)
        __sync_fetch_and_add(&counters->missed_bytes, wanted);
    if (is_shortened && is_written)
        __sync_fetch_and_add(&counters->shortened_stacks, 1);
    *budget -= size < *budget ? size : *budget;
    return is_written;
}
