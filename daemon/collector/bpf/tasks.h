/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF task iterator, through which the collector changes which recordings a task is in (its
 * memberships). It runs over the threads of one process, or over all tasks for a sweep, which
 * brings CPU time and off-CPU time up to date. */
#pragma once

#include "daemon/collector/bpf/off-cpu.h"
#include "daemon/collector/bpf/syscalls.h"
#include "daemon/collector/bpf/usage.h"

#define NOT_FOUND MEMBERSHIPS_MAX

typedef struct Search {
    Member *member;
    __u32 found, vacant;
} Search;

static long compare_membership(__u32 index, Search *search)
{
    __u32 id = MEMBERSHIP_ID(*membership_at(search->member, index));

    if (id == globals.request.recording) {
        search->found = index;
        return 1;
    }
    if (search->vacant == NOT_FOUND && index < MEMBERSHIPS_MAX - SCOPES_MAX && !find_recording(id))
        search->vacant = index;
    return 0;
}

/* Finds the member's entry for the request's recording, or failing that a vacant entry. */
static __always_inline Search search_memberships(Member *member)
{
    Search search = { member, NOT_FOUND, NOT_FOUND };

    bpf_loop(member->n_memberships + 1, compare_membership, &search, 0);
    return search;
}

static __always_inline __u32 *find_membership(Member *member)
{
    Search search = search_memberships(member);

    return search.found == NOT_FOUND ? NULL : membership_at(member, search.found);
}

/* An exec can change the task's membership at any time, and its change must win. */
static __always_inline void change_state(__u32 *membership, __u32 from, __u32 to)
{
    __u32 id = globals.request.recording;

    if (__sync_bool_compare_and_swap(membership, MEMBERSHIP(id, from), MEMBERSHIP(id, to)))
        globals.request.n_changed++;
}

/* Tells the collector of the process, and of each cgroup that its threads are in. */
static __always_inline void announce_thread(struct task_struct *task, Member *member)
{
    __u64 cgroup_id = cgroup_id_of(task);

    if (cgroup_id != globals.request.last_cgroup_id)
        write_notice(&(Notice){ NOTICE_PROCESS, member->pid, .cgroup_id = cgroup_id }, member,
                     false);
    globals.request.last_cgroup_id = cgroup_id;
}

/* Brings the task's recordings up to date. What it has used so far then belongs to them alone. */
static __noinline void report_pending(struct task_struct *task, Member *member)
{
    charge_cpu_time(task, member);
    report_usage(task, member, COLLECTOR_STILL_RUNS, true);
    report_syscalls(task, member, false);
}

static __noinline void join(struct task_struct *task)
{
    Member *member = task->flags & PF_EXITING ? NULL : make_member(task);
    if (!member)
        return;

    Search search = search_memberships(member);
    if (search.found != NOT_FOUND) {
        change_state(membership_at(member, search.found), MEMBER_HIDDEN, MEMBER_CANDIDATE);
        return;
    }
    if (search.vacant == NOT_FOUND) {
        globals.request.n_full++;
        return;
    }

    charge_cpu_time(task, member);
    *membership_at(member, search.vacant) = MEMBERSHIP(globals.request.recording, MEMBER_CANDIDATE);
    if (member->n_memberships <= search.vacant)
        member->n_memberships = search.vacant + 1;
    globals.request.n_changed++;
    announce_thread(task, member);
}

static __noinline void rejoin(struct task_struct *task, Member *member, __u32 *membership)
{
    change_state(membership, MEMBER_HIDDEN, MEMBER_CANDIDATE);
    announce_thread(task, member);
}

static long compare_chosen_thread(__u32 index, __u32 *tid)
{
    if (globals.request.chosen[at_most(index, LIMIT_THREADS - 1)] != *tid)
        return 0;
    *tid = 0;
    return 1;
}

static __noinline void admit(struct task_struct *task, Member *member, __u32 *membership,
                             const BpfRecording *recording)
{
    __u32 state = globals.request.awaits_exec ? MEMBER_AWAITS_EXEC : MEMBER_VISIBLE;
    __u32 unchosen_tid = 0;

    if (recording->flags & WANTS_CHOSEN_THREADS) {
        unchosen_tid = member->tid;
        bpf_loop(LIMIT_THREADS, compare_chosen_thread, &unchosen_tid, 0);
    }
    report_pending(task, member);
    if (recording->flags & WANTS_SYSCALLS)
        start_counting_syscalls(task, member);
    change_state(membership, MEMBER_CANDIDATE, unchosen_tid ? MEMBER_MUTED : state);

    if (recording->off_cpu_period) {
        __builtin_memset(member->wait_slots, 0, sizeof member->wait_slots);
        member->records_off_cpu = true;
    }
}

/* Writes the registers and kernel stack of a thread that is off its CPU. The iterator cannot read
 * another task's memory, so it gives only the size of the user stack, which the sampler then
 * reads. */
static __noinline void snapshot(struct seq_file *out, struct task_struct *task, Member *member,
                                const BpfRecording *recording)
{
    Scratch *scratch = &iterator_scratch;
    CollectorSample *sample = &scratch->sample;

    start_sample(task, member, scratch, RECORD_OFF_CPU_STACK);

    /* A wait that began before the context switch hook was attached may have ended unseen. */
    __u64 noted = member->left_cpu_at;
    if (noted < globals.switches_since &&
        __sync_bool_compare_and_swap(&member->left_cpu_at, noted, sample->record.time)) {
        member->wait_cpu = task->thread_info.cpu;
        member->wait_flags = task->__state == 0 ? RECORD_PREEMPTED : 0;
        member->wait_slot = 0;
        member->blocked_at = task->__state == 0 ? 0 : sample->record.time;
        member->woken_at = 0;
    }
    sample->index = member->wait_slot;
    sample->record.flags = RECORD_IN_KERNEL;

    if (read_user_registers(task, scratch)) {
        add_user_registers(scratch);
        sample->thread_pointer = thread_pointer_of(task);
        sample->stack_size = stack_in_use(task, scratch->user.sp) ?: UNKNOWN_STACK_BYTES;
    }
    extend_chain(scratch,
                 bpf_get_task_stack(task, end_of_chain(scratch), CHAIN_MAX * sizeof(__u64), 0));

    __u64 size = (sample->n_registers + sample->n_chain) * sizeof(__u64);
    bpf_seq_write(out, sample, sizeof *sample + at_most(size, sizeof scratch->words));
}

static __noinline void sweep(struct task_struct *task, Member *member, __u32 state)
{
    __u64 since = member->left_cpu_at, now = bpf_ktime_get_ns();

    if (globals.request.recording && state != MEMBER_OF_SCOPE)
        report_pending(task, member);
    else
        charge_cpu_time(task, member);
    if (!(task->flags & PF_EXITING) && state != MEMBER_MUTED)
        globals.request.n_changed++;
    if (since >= globals.switches_since && since && now - since >= globals.request.shortest_wait &&
        !task_is_on_cpu(task) && __sync_bool_compare_and_swap(&member->left_cpu_at, since, now))
        report_wait(task, member, since, now);
}

static __always_inline void find_namespace(struct task_struct *task)
{
    struct pid *pid = task->thread_pid;

    globals.pid_level = pid->level;
    bpf_probe_read_kernel(&globals.pid_namespace, sizeof globals.pid_namespace,
                          (char *)&pid->numbers[0].ns + pid->level * sizeof(struct upid));
    globals.request.n_changed++;
}

/* The collector cannot write to a BpfRecording without losing what is added to its counters. */
static __always_inline void set_paused(void)
{
    BpfRecording *recording = find_recording(globals.request.recording);

    if (recording)
        recording->is_paused = globals.request.is_paused;
}

SEC("iter/task")
int on_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 operation = globals.request.operation;

    if (!task)
        return 0;
    if (operation == TASKS_FIND_NAMESPACE) {
        find_namespace(task);
        return 0;
    }
    if (operation == TASKS_SET_PAUSED) {
        set_paused();
        return 0;
    }
    if (operation == TASKS_JOIN) {
        join(task);
        return 0;
    }

    __u32 place = globals.request.scope_place;
    bool joins_scope = operation == TASKS_SNAPSHOT && place > 0 && !(task->flags & PF_EXITING);
    Member *member = joins_scope ? make_member(task) : find_member(task);
    if (!member)
        return 0;
    if (joins_scope)
        set_scope_membership(member, place - 1,
                             MEMBERSHIP(globals.request.recording, MEMBER_OF_SCOPE));
    if (operation == TASKS_SWEEP && globals.request.recording == 0) {
        sweep(task, member, MEMBER_MUTED);
        return 0;
    }

    const BpfRecording *recording = find_recording(globals.request.recording);
    __u32 *membership = find_membership(member);
    if (!recording || !membership)
        return 0;

    __u32 state = MEMBERSHIP_STATE(*membership);
    if (operation == TASKS_SWEEP)
        sweep(task, member, state);
    else if (operation == TASKS_REJOIN)
        rejoin(task, member, membership);
    else if (operation == TASKS_ADMIT)
        admit(task, member, membership, recording);
    else if (state_is_recorded(state) && !task_is_on_cpu(task) &&
             !restriction_of(task, member, recording, state))
        snapshot(context->meta->seq, task, member, recording);
    return 0;
}
