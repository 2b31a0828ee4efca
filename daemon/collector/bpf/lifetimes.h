/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BPF hooks that follow members (tasks that are in a recording) through fork, exec, a change of
 * cgroup, and exit. */
#pragma once

#include "daemon/collector/bpf/syscalls.h"
#include "daemon/collector/bpf/usage.h"

/* The context of a bpf_loop() over a task's memberships. */
typedef struct Transition {
    Member *member, *child;
    Scratch *directory; /* holds a RECORD_DIRECTORY, or is NULL */
    CollectorEvent event;
    bool is_recorded, is_thread, is_privileged;
} Transition;

static long inherit_membership(__u32 index, Transition *fork)
{
    __u32 word = *membership_at(fork->member, index);
    __u32 id = MEMBERSHIP_ID(word), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(id);
    Member *child = fork->child;

    if (!recording || state == MEMBER_OF_SCOPE)
        return 0;
    if (recording->flags & WANTS_CHOSEN_THREADS) {
        if (!fork->is_thread)
            return 0;
        state = MEMBER_MUTED;
    }
    if (!child) {
        __sync_fetch_and_add(&recording->counters.lost_events, 1);
        return 0;
    }

    /* A candidate's pending access check covers only its own process, not a child process. */
    if (state == MEMBER_CANDIDATE && !fork->is_thread)
        state = MEMBER_HIDDEN;
    *membership_at(child, child->n_memberships) = MEMBERSHIP(id, state);
    child->n_memberships++;

    fork->event.record.flags = state_is_hidden(state) ? RECORD_HIDDEN : 0;
    if (state_is_recorded(state))
        write_event_or_count(id, recording, &fork->event, false);
    return 0;
}

static long find_live_membership(__u32 index, Transition *fork)
{
    __u32 word = *membership_at(fork->member, index);

    fork->is_recorded =
        MEMBERSHIP_STATE(word) != MEMBER_OF_SCOPE && find_recording(MEMBERSHIP_ID(word));
    return fork->is_recorded;
}

/* Unlike sched_process_fork, this tracepoint also sees the threads of io_uring. */
SEC("tp_btf/task_newtask")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = bpf_get_current_task_btf(), *task = (void *)arguments[0];
    Transition fork = { .member = find_member(parent) };

    inherit_runtime(parent, task);
    if (!fork.member)
        return 0;

    /* A task outlives its recordings, and its children then need no storage. */
    bpf_loop(fork.member->n_memberships, find_live_membership, &fork, 0);
    if (!fork.is_recorded)
        return 0;

    fork.is_thread = task->tgid == parent->tgid;
    fork.child = make_member(task);
    start_record(&fork.event.record, RECORD_FORK, pid_of(task), tid_of(task));
    fork.event.parent.pid = fork.member->pid;
    fork.event.parent.tid = fork.member->tid;
    bpf_loop(fork.member->n_memberships, inherit_membership, &fork, 0);
    if (!fork.child)
        return 0;

    /* If on_exec() has not judged the parent's program, the child's is unjudged too. */
    if (!runs_known_program(parent, fork.member))
        fork.child->exec_id = -1;
    fork.child->records_off_cpu = fork.member->records_off_cpu;
    fork.child->records_syscalls = fork.member->records_syscalls;

    __u64 cgroup_id = cgroup_id_of(task);
    bool has_moved = cgroup_id != cgroup_id_of(parent);
    if (!fork.is_thread || has_moved)
        write_notice(
            &(Notice){ NOTICE_PROCESS, fork.child->pid, .cgroup_id = has_moved ? cgroup_id : 0 },
            fork.child, has_moved);
    return 0;
}

/* Sends the event to each recording that follows the task's process. */
static long announce_event(__u32 index, Transition *change)
{
    __u32 word = *membership_at(change->member, index);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (recording && MEMBERSHIP_STATE(word) != MEMBER_OF_SCOPE)
        write_event_or_count(MEMBERSHIP_ID(word), recording, &change->event, false);
    return 0;
}

/* An exec renames its task before it maps the new program. */
SEC("tp_btf/task_rename")
int on_exec_begin(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Transition exec = { .member = find_member(task) };

    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        bpf_task_storage_delete(&runtimes, task);
    if (!exec.member || runs_known_program(task, exec.member))
        return 0;

    start_record(&exec.event.record, RECORD_EXEC_BEGIN, exec.member->pid, exec.member->pid);
    bpf_loop(exec.member->n_memberships, announce_event, &exec, 0);
    return 0;
}

static __always_inline __u32 state_after_exec(__u32 state, const BpfRecording *recording,
                                              bool is_privileged)
{
    if (state == MEMBER_MUTED)
        return state;
    if (state_is_hidden(state))
        return MEMBER_HIDDEN;
    return is_privileged && !(recording->flags & WANTS_EVERY_TASK) ? MEMBER_HIDDEN : MEMBER_VISIBLE;
}

static long judge_exec(__u32 index, Transition *exec)
{
    __u32 *membership = membership_at(exec->member, index), word = *membership;
    __u32 id = MEMBERSHIP_ID(word);
    BpfRecording *recording = find_recording(id);

    if (!recording || MEMBERSHIP_STATE(word) == MEMBER_OF_SCOPE)
        return 0;

    __u32 state = state_after_exec(MEMBERSHIP_STATE(word), recording, exec->is_privileged);
    /* A timer can interrupt this hook. So a command that awaited this exec becomes a recorded
     * member only after the record below, which is the first to give the recorder its name. */
    bool was_awaited = MEMBERSHIP_STATE(word) == MEMBER_AWAITS_EXEC;
    if (!was_awaited)
        *membership = MEMBERSHIP(id, state);

    /* The sampler may find that it can read a hidden task after all, and should ask at once. */
    bool is_hidden = state != MEMBER_VISIBLE;
    exec->event.record.flags = is_hidden ? RECORD_HIDDEN : 0;
    if (is_hidden || !(recording->flags & WANTS_ARGUMENTS) ||
        !write_exec_with_arguments(id, recording, &exec->event, bpf_get_current_task_btf()->mm))
        write_event_or_count(id, recording, &exec->event, is_hidden);
    if (!is_hidden && (recording->flags & WANTS_ARGUMENTS) && exec->directory)
        write_event_with_text(id, recording, exec->directory);

    barrier();
    if (was_awaited)
        *membership = MEMBERSHIP(id, state);
    return 0;
}

static __always_inline Scratch *describe_directory(const CollectorEvent *exec)
{
    Scratch *scratch = take_scratch(SCRATCH_EXEC);

    if (!scratch || !read_working_directory(scratch))
        return NULL;

    scratch->event = *exec;
    scratch->event.record.type = RECORD_DIRECTORY;
    return scratch;
}

/* Hides a task wherever the kernel would detach a per-task event, whatever fs.suid_dumpable is. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct linux_binprm *program = (void *)arguments[2];
    Transition exec = { .member = find_member(task) };
    Member *member = exec.member;

    if (globals.n_background > 0 && may_be_interpreter(program))
        write_notice(&(Notice){ NOTICE_INTERPRETER }, NULL, true);
    if (!member)
        return 0;

    bool has_missed_an_exec = task->self_exec_id - member->exec_id > 1;
    exec.is_privileged = BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ||
                         (program->interp_flags & BINPRM_FLAGS_ENFORCE_NONDUMP) ||
                         !task_is_dumpable(task) || has_missed_an_exec;

    charge_cpu_time(task, member);
    note_exec_in_usage(task, &member->usage);
    note_exec_in_syscalls(task, member);
    start_record(&exec.event.record, RECORD_EXEC, member->pid, member->pid);
    exec.directory = describe_directory(&exec.event);
    bpf_get_current_comm(exec.event.name, sizeof exec.event.name);
    bpf_loop(member->n_memberships, judge_exec, &exec, 0);

    /* Only now may a sample that interrupts this program read the new memory. */
    __builtin_memset(member->wait_slots, 0, sizeof member->wait_slots);
    barrier();
    note_program(task, member);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Transition exit = { .member = find_member(task) };
    Member *member = exit.member;

    if (!member)
        return 0;

    bool is_last = task->signal->live.counter == 0;
    member->has_exited = true;
    charge_cpu_time(task, member);
    report_syscalls(task, member, false);
    report_usage(task, member, is_last ? wait_status_of(task) : COLLECTOR_STILL_RUNS, false);
    start_record(&exit.event.record, RECORD_EXIT, member->pid, member->tid);
    exit.event.record.flags = is_last ? RECORD_LAST_THREAD : 0;
    bpf_loop(member->n_memberships, announce_event, &exit, 0);
    if (is_last)
        write_notice(&(Notice){ NOTICE_EXIT, member->pid }, NULL, false);
    return 0;
}

/* A task's CPU time is final only once it has left its CPU for good. */
SEC("tp_btf/sched_process_free")
int on_free(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    Member *member = find_member(task);

    if (member)
        charge_cpu_time(task, member);
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_change(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[2];
    Member *member = find_member(task);

    if (member)
        write_notice(&(Notice){ NOTICE_PROCESS, member->pid, .cgroup_id = cgroup_id_of(task) },
                     member, true);
    return 0;
}

/* An event of a cgroup or a CPU dies silently when that CPU goes offline. The last step of a
 * hotplug change runs on another CPU. A wake-up from the CPU that is going offline might never be
 * delivered. */
SEC("tp_btf/cpuhp_exit")
int on_cpu_change(__u64 *arguments)
{
    __u32 cpu = arguments[0];

    if (cpu != bpf_get_smp_processor_id())
        write_notice(&(Notice){ NOTICE_CPU, .cpu = cpu }, NULL, true);
    return 0;
}
