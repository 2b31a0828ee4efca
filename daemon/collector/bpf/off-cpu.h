/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures the off-CPU time of tasks that are in a recording. A wait is one stretch of time off the
 * CPU.
 *
 * A thread's stack can be read only as it leaves its CPU, and the length of its wait is known only
 * when it returns. Copying the stack at each context switch would cost more than the switch. So a
 * thread has a few slots for the stacks that its samplers have been sent, and the record of a wait
 * refers to a slot. A stack is sent again unless one with the same signature (a hash) was sent
 * within WAIT_STACK_FRESH_NSEC.
 *
 * A wait that is shorter than the sampling period is reported only if it completes a period of the
 * thread's total off-CPU time, and then stands for that whole period. */
#pragma once

#include "daemon/collector/bpf/samples.h"

#define WAIT_STACK_FRESH_NSEC 250000
/* Shared libraries lie within this distance of each other. */
#define LIBRARY_SPAN (1ULL << 30)
#define WAIT_BYTES_PER_SWITCH (1024UL * 1024)

typedef struct Departure {
    void *context;
    Member *member;
    Scratch *scratch;
    __u64 budget;
    bool is_wanted, was_lost;
} Departure;

/* Returns the signature of the stack whose registers and top words are in SCRATCH: a hash of where
 * the thread is, and of the words that may be return addresses. */
GLOBAL_FUNCTION __u64 hash_stack(Scratch *scratch, __u64 code, __u64 code_size)
{
    if (!scratch)
        return 0;

    __u64 libraries = scratch->user.ip - LIBRARY_SPAN;
    __u64 hash = scratch->user.ip * HASH_FACTOR + scratch->user.sp;
    for (int i = 0; i < SIGNATURE_WORDS; i++) {
        __u64 word = scratch->words[i];

        if (word - code < code_size || (word - libraries < 2 * LIBRARY_SPAN && word >> 32))
            hash = hash * HASH_FACTOR + word;
    }
    return hash;
}

static __noinline __u64 stack_signature(struct task_struct *task, Scratch *scratch)
{
    if (!read_user_registers(task, scratch))
        return 0;

    bpf_probe_read_user(scratch->words, SIGNATURE_WORDS * sizeof(__u64), (void *)scratch->user.sp);
    __u64 hash =
        hash_stack(scratch, task->mm->start_code, task->mm->end_code - task->mm->start_code);

    /* Different functions of a script can wait with the same native stack. */
    read_runtime(task, scratch);
    return hash + scratch->script_signature;
}

static long send_wait_stack(__u32 index, Departure *departure)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Member *member = departure->member;
    Scratch *scratch = departure->scratch;
    __u32 word = *membership_at(member, index);
    __u32 id = MEMBERSHIP_ID(word), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(id);

    if (!recording || !recording->off_cpu_period)
        return 0;

    departure->is_wanted = true;
    __u32 restriction = restriction_of(task, member, recording, state);
    if (!state_is_recorded(state) || restriction == RECORD_HIDDEN)
        return 0;

    start_sample(task, member, scratch, RECORD_OFF_CPU_STACK);
    scratch->sample.index = member->wait_slot;
    scratch->sample.record.flags = RECORD_IN_KERNEL;
    capture_current_task(departure->context, scratch, recording, restriction);
    departure->was_lost |= !send_sample(id, recording, scratch, &departure->budget);
    return 0;
}

/* Returns the slot with this signature, or else the one that was sent longest ago. */
static __always_inline __u32 choose_wait_slot(const Member *member, __u64 signature)
{
    __u64 oldest_time = -1;
    __u32 oldest = 0;

    for (__u32 i = 0; i < COLLECTOR_WAIT_SLOTS; i++) {
        if (member->wait_slots[i].signature == signature)
            return i;
        if (member->wait_slots[i].time < oldest_time) {
            oldest_time = member->wait_slots[i].time;
            oldest = i;
        }
    }
    return oldest;
}

static __always_inline void leave_cpu(void *context, Member *member, bool is_preempted, __u64 now)
{
    Departure departure = { context, member, take_scratch(SCRATCH_SWITCH), WAIT_BYTES_PER_SWITCH };
    if (!departure.scratch)
        return;

    __u64 signature = stack_signature(bpf_get_current_task_btf(), departure.scratch);
    signature = (signature << 2 | is_preempted << 1) + 1;
    member->wait_slot = choose_wait_slot(member, signature);
    member->wait_flags = is_preempted ? RECORD_PREEMPTED : 0;
    member->wait_cpu = bpf_get_smp_processor_id();
    member->left_cpu_at = now;
    member->blocked_at = is_preempted ? 0 : now;
    member->woken_at = 0;

    WaitSlot *slot = &member->wait_slots[at_most(member->wait_slot, COLLECTOR_WAIT_SLOTS - 1)];
    if (slot->signature == signature && now - slot->time < WAIT_STACK_FRESH_NSEC)
        return;

    bpf_loop(member->n_memberships, send_wait_stack, &departure, 0);
    member->records_off_cpu = departure.is_wanted;
    *slot = (WaitSlot){ departure.was_lost ? 0 : signature, now };

    /* The stack was lost, so a sampler may still hold another stack in that slot. */
    if (departure.was_lost)
        member->wait_slot = COLLECTOR_WAIT_SLOTS;
}

typedef struct Wait {
    struct task_struct *task;
    Member *member;
    __u64 nsec, now;
    __u32 flags;
} Wait;

static long send_wait(__u32 index, Wait *wait)
{
    Member *member = wait->member;
    __u32 word = *membership_at(member, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));
    __u64 period = recording ? recording->off_cpu_period : 0;

    if (!recording || !period || recording->is_paused || !state_is_recorded(state) ||
        (wait->nsec < period && member->waited % period + wait->nsec < period) ||
        restriction_of(wait->task, member, recording, state) == RECORD_HIDDEN)
        return 0;

    CollectorEvent event = {};
    start_record(&event.record, RECORD_OFF_CPU, member->pid, member->tid);
    event.record.time = wait->now;
    event.record.cpu = member->wait_cpu;
    event.record.flags = wait->flags;
    event.wait.nsec = wait->nsec > period ? wait->nsec : period;
    event.wait.slot = member->wait_slot;
    if (!write_event(MEMBERSHIP_ID(word), recording, &event, false))
        __sync_fetch_and_add(&recording->counters.lost_samples, 1);
    return 0;
}

static __always_inline void report_part_of_wait(Wait *wait, __u64 since, __u64 until, __u32 flags)
{
    if (until <= since)
        return;

    wait->nsec = until - since;
    wait->now = until;
    wait->flags = flags;
    bpf_loop(wait->member->n_memberships, send_wait, wait, 0);
    wait->member->waited += until - since;
}

/* Reports the member's wait from SINCE up to NOW. From its wake-up on, it waits only for a CPU. */
static __noinline void report_wait(struct task_struct *task, Member *member, __u64 since, __u64 now)
{
    Wait wait = { task, member };
    __u64 woken = member->woken_at;

    if (woken == 0 || woken > now)
        woken = now;
    report_part_of_wait(&wait, since, woken, member->wait_flags);
    report_part_of_wait(&wait, woken > since ? woken : since, now, RECORD_PREEMPTED);
}

/* Sets a task's membership of the system-wide recording at INDEX in `off_cpu_scopes`. A WORD of
 * zero ends the membership. */
static __noinline void set_scope_membership(Member *member, __u32 index, __u32 word)
{
    __u32 place = MEMBERSHIPS_MAX - SCOPES_MAX + index;
    __u32 *membership = membership_at(member, place);

    if (*membership == word)
        return;

    *membership = word;
    __builtin_memset(member->wait_slots, 0, sizeof member->wait_slots);
    member->records_off_cpu = true;
    if (member->n_memberships <= place)
        member->n_memberships = place + 1;
}

/* Keeps the current task a member of a system-wide recording for as long as it is in the
 * recording's scope. */
static long update_scope_membership(__u32 index, void *unused)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 id = globals.off_cpu_scopes[at_most(index, SCOPES_MAX - 1)];
    const BpfRecording *recording = find_recording(id);
    if (!recording)
        return 0;

    bool is_inside = !recording->scope_id || bpf_get_current_ancestor_cgroup_id(
                                                 recording->scope_level) == recording->scope_id;
    Member *found = is_inside ? make_member(task) : find_member(task);
    if (found)
        set_scope_membership(found, index, is_inside ? MEMBERSHIP(id, MEMBER_OF_SCOPE) : 0);
    return 0;
}

/* This hook is attached only while some recording measures off-CPU time. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *previous = bpf_get_current_task_btf(), *next = (void *)arguments[2];
    bool is_preempted = (__u8)arguments[0] || previous->__state == 0;
    __u64 now = 0;

    if (globals.n_off_cpu_scopes > 0 && previous->pid != 0 && !(previous->flags & PF_EXITING))
        bpf_loop(globals.n_off_cpu_scopes, update_scope_membership, NULL, 0);

    Member *member = find_member(next);
    if (member && member->left_cpu_at) {
        now = bpf_ktime_get_ns();
        report_wait(next, member, __sync_lock_test_and_set(&member->left_cpu_at, 0), now);
        member->blocked_at = 0;
    }

    member = find_member(previous);
    if (member && member->records_off_cpu && !member->has_exited)
        leave_cpu(arguments, member, is_preempted, now ?: bpf_ktime_get_ns());
    return 0;
}
