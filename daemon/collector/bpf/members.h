/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Membership: which recordings a task is in, and how much of the task each may see. A task that is
 * in a recording is called a member, and has a Member in BPF task storage. */
#pragma once

#include "daemon/collector/bpf/state.h"

#define NO_PID 0xffffffffU
#define USER_NAMESPACE_LEVELS 33

static __always_inline Member *find_member(struct task_struct *task)
{
    return bpf_task_storage_get(&members, task, NULL, 0);
}

static __always_inline __u32 *membership_at(Member *member, __u32 index)
{
    return &member->memberships[at_most(index, MEMBERSHIPS_MAX - 1)];
}

/* Returns the task's id in profd's PID namespace, or zero if the task is outside it. */
static __noinline __u32 number_in_namespace(struct pid *pid)
{
    struct upid entry = {};

    if (!pid)
        return NO_PID;
    if (pid->level >= globals.pid_level)
        bpf_probe_read_kernel(&entry, sizeof entry,
                              (char *)&pid->numbers[0] + globals.pid_level * sizeof entry);
    /* The copy has the kernel's layout, so it is read without relocations. */
    return ((__u64 *)&entry)[1] == globals.pid_namespace ? ((__u32 *)&entry)[0] : 0;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
    return globals.pid_level == 0 ? task->pid : number_in_namespace(task->thread_pid);
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
    return globals.pid_level == 0 ? task->tgid
                                  : number_in_namespace(task->group_leader->thread_pid);
}

static __always_inline bool runs_known_program(struct task_struct *task, const Member *member)
{
    return (__u64)task->mm == member->mm && task->self_exec_id == member->exec_id;
}

static __always_inline void note_program(struct task_struct *task, Member *member)
{
    member->mm = (__u64)task->mm;
    member->exec_id = task->self_exec_id;
    member->pid = pid_of(task);
    member->tid = tid_of(task);
}

static __noinline Member *make_member(struct task_struct *task)
{
    Member *member = bpf_task_storage_get(&members, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (member && !member->waited) {
        note_program(task, member);
        member->runtime = task->se.sum_exec_runtime;
        member->waited = bpf_get_prandom_u32() | 1;
        member->usage.reported_at = bpf_ktime_get_ns();
        member->usage.inherited_pages = task->signal->maxrss;
        member->usage.is_forked = task->group_leader->flags & PF_FORKNOEXEC;
    }
    return member;
}

/* Whether samples and CPU time of a task in this state belong to the recording. */
static __always_inline bool state_is_recorded(__u32 state)
{
    return state != MEMBER_AWAITS_EXEC && state != MEMBER_MUTED;
}

static __always_inline bool state_is_hidden(__u32 state)
{
    return state == MEMBER_HIDDEN || state == MEMBER_CANDIDATE;
}

typedef struct NamespaceWalk {
    struct user_namespace *next;
    __u32 owner, ptrace_namespace;
    bool has_capability;
} NamespaceWalk;

static long visit_namespace(__u32 index, NamespaceWalk *walk)
{
    struct user_namespace *current = walk->next;

    walk->next = BPF_CORE_READ(current, parent);
    if (!walk->next)
        return 1;

    walk->has_capability = BPF_CORE_READ(current, owner.val) == walk->owner ||
                           BPF_CORE_READ(current, ns.inum) == walk->ptrace_namespace;
    return walk->has_capability;
}

/* Applies the kernel's rule that the owner of a user namespace has every capability there and
 * below. No check from user space could decide this, since a task can turn dumpable just while it
 * is checked. */
static __noinline bool may_read_undumpable(struct task_struct *task, const BpfRecording *recording)
{
    NamespaceWalk walk = { user_namespace_of_memory(task), recording->owner,
                           recording->ptrace_namespace };

    bpf_loop(USER_NAMESPACE_LEVELS, visit_namespace, &walk, 0);
    return walk.has_capability;
}

/* Returns RECORD_HIDDEN, RECORD_KERNEL_ONLY, or zero if the owner may read the task's memory.
 *
 * An exec replaces the memory before it is known whether the new program is privileged. The memory
 * then differs from what the member has stored, until on_exec() has judged it. */
static __noinline __u32 restriction_of(struct task_struct *task, const Member *member,
                                       const BpfRecording *recording, __u32 state)
{
    if (state_is_hidden(state))
        return RECORD_HIDDEN;
    if (state == MEMBER_OF_SCOPE)
        return 0;
    if (member->has_exited || !runs_known_program(task, member))
        return RECORD_KERNEL_ONLY;
    if (task_is_dumpable(task) || (recording->flags & WANTS_EVERY_TASK))
        return 0;
    return may_read_undumpable(task, recording) ? 0 : RECORD_HIDDEN;
}

typedef struct Charge {
    Member *member;
    __u64 nsec;
} Charge;

static long charge_recording(__u32 index, Charge *charge)
{
    __u32 word = *membership_at(charge->member, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (recording && !recording->is_paused && state_is_recorded(state) && state != MEMBER_OF_SCOPE)
        __sync_fetch_and_add(&recording->counters.cpu_nsec, charge->nsec);
    return 0;
}

/* Adds the task's new CPU time to its recordings. If two CPUs race here, one adds a negative
 * amount, and the sum is right. */
static __noinline void charge_cpu_time(struct task_struct *task, Member *member)
{
    __u64 runtime = task->se.sum_exec_runtime;
    Charge charge = { member, runtime - __sync_lock_test_and_set(&member->runtime, runtime) };

    if (charge.nsec != 0)
        bpf_loop(member->n_memberships, charge_recording, &charge, 0);
}
