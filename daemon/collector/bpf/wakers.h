/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notes when a blocked member is woken, and reports which task did that. A wait that is shorter
 * than the sampling period is reported by chance, and then stands for that period. */
#pragma once

#include "daemon/collector/bpf/samples.h"

#define WAKER_BYTES_PER_WAKEUP (1024UL * 1024)

typedef struct Wakeup {
    void *context;
    struct task_struct *task; /* the one that is woken */
    Member *wakee;
    __u64 nsec, budget;
    __u32 id, state; /* of the recording in question, and of the waker's membership in it */
    bool is_member;
} Wakeup;

/* Tells a task's own wake-up from that of an interrupt, which runs as whichever task it hit.
 * CONTEXT is on the kernel's present stack. */
static __always_inline bool is_in_task_context(struct task_struct *task, void *context,
                                               Scratch *scratch)
{
    __u64 bottom = (__u64)BPF_CORE_READ(task, stack), top = (__u64)bpf_task_pt_regs(task);

    if ((__u64)context < bottom || (__u64)context > top || (task->flags & PF_KTHREAD))
        return false;
    return read_saved_registers(task, &scratch->user) &&
           !registers_are_of_interrupt(&scratch->user);
}

/* Whether a task outside of the recording is plainly its owner's. */
static __always_inline bool is_of_owner(struct task_struct *task, const BpfRecording *recording)
{
    const struct cred *credentials = task->cred;

    return credentials->uid.val == recording->owner && credentials->euid.val == recording->owner &&
           credentials->suid.val == recording->owner && task_is_dumpable(task);
}

static long find_wakers_membership(__u32 index, Wakeup *wakeup)
{
    Member *waker = find_member(bpf_get_current_task_btf());
    __u32 word = waker ? *membership_at(waker, index) : 0;

    wakeup->is_member = MEMBERSHIP_ID(word) == wakeup->id;
    wakeup->state = MEMBERSHIP_STATE(word);
    return wakeup->is_member;
}

/* What a recording may have of a waker. */
typedef enum WakerAccess {
    WAKER_HIDDEN,
    WAKER_NAME,
    WAKER_STACK,
} WakerAccess;

static __noinline WakerAccess judge_waker(Wakeup *wakeup, const BpfRecording *recording,
                                          __u32 wakees_state)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Member *waker = find_member(task);

    wakeup->is_member = false;
    if (waker)
        bpf_loop(waker->n_memberships, find_wakers_membership, wakeup, 0);
    if (waker && wakeup->is_member && state_is_recorded(wakeup->state)) {
        __u32 restriction = restriction_of(task, waker, recording, wakeup->state);

        if (restriction == RECORD_HIDDEN)
            return WAKER_HIDDEN;
        return restriction == RECORD_KERNEL_ONLY ? WAKER_NAME : WAKER_STACK;
    }

    bool may_see = wakees_state == MEMBER_OF_SCOPE || (recording->flags & WANTS_EVERY_TASK) ||
                   is_of_owner(task, recording);
    return may_see ? WAKER_NAME : WAKER_HIDDEN;
}

static __noinline void write_wakeup(Wakeup *wakeup, BpfRecording *recording, __u64 nsec)
{
    const Member *wakee = wakeup->wakee;
    CollectorWakeup record = { .nsec = nsec,
                               .slot = wakee->wait_slot,
                               .waker_tid = tid_of(bpf_get_current_task_btf()) };

    start_record(&record.record, RECORD_WAKEUP, wakee->pid, wakee->tid);
    record.record.cpu = wakee->wait_cpu;
    bpf_get_current_comm(record.waker_name, sizeof record.waker_name);
    if (!write_record(wakeup->id, recording, &record.record, sizeof record, false))
        __sync_fetch_and_add(&recording->counters.lost_samples, 1);
}

static long send_wakeup(__u32 index, Wakeup *wakeup)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 word = *membership_at(wakeup->wakee, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));
    __u64 period = recording ? recording->off_cpu_period : 0;

    if (!recording || !period || !(recording->flags & WANTS_WAKERS) || recording->is_paused ||
        bpf_get_prandom_u32() % period >= wakeup->nsec || !state_is_recorded(state) ||
        restriction_of(wakeup->task, wakeup->wakee, recording, state) == RECORD_HIDDEN)
        return 0;

    Scratch *scratch = take_scratch(SCRATCH_SWITCH);
    if (!scratch || !is_in_task_context(task, wakeup->context, scratch))
        return 1;

    wakeup->id = MEMBERSHIP_ID(word);
    WakerAccess access = judge_waker(wakeup, recording, state);
    if (access == WAKER_STACK) {
        start_sample(task, find_member(task), scratch, RECORD_WAKER_STACK);
        capture_current_task(wakeup->context, scratch, recording, 0);
        send_sample(wakeup->id, recording, scratch, &wakeup->budget);
    }
    if (access != WAKER_HIDDEN)
        write_wakeup(wakeup, recording, wakeup->nsec > period ? wakeup->nsec : period);
    return 0;
}

/* This hook runs in the waker. It is attached only while some recording measures off-CPU time. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    Member *member = find_member(task);
    __u64 since = member ? member->blocked_at : 0;

    if (!member || since < globals.switches_since)
        return 0;

    member->blocked_at = 0;
    member->woken_at = bpf_ktime_get_ns();
    Wakeup wakeup = { arguments, task, member, member->woken_at - since, WAKER_BYTES_PER_WAKEUP };
    bpf_loop(member->n_memberships, send_wakeup, &wakeup, 0);
    return 0;
}
