/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reports the resources that members use, from the kernel's own accounts of each task. A report has
 * what the task has used since its last one. */
#pragma once

#include "daemon/collector/bpf/output.h"

#define USAGE_INTERVAL_NSEC 100000000
#define SHARE_BITS 16

typedef struct UsageReport {
    CollectorUsage record;
    struct task_struct *task;
    Member *member;
    bool is_final;
} UsageReport;

/* The kernel's own figure for a process's peak includes the memory that the process had before its
 * exec, which is its parent's. So that figure counts only once it has grown. */
static __always_inline void take_kernels_peak(struct task_struct *task, MemberUsage *usage)
{
    __u64 pages = task->signal->maxrss;

    if (pages > usage->inherited_pages && pages > usage->peak_pages)
        usage->peak_pages = pages;
}

/* Updates the peak, and returns the resident bytes, or zero if the task has no memory of its own.
 * An exiting task has no `mm`, but keeps its `active_mm` until it next leaves its CPU. */
static __noinline __u64 observe_memory(struct task_struct *task, Member *member)
{
    struct mm_struct *mm = BPF_CORE_READ(task, active_mm);
    MemberUsage *usage = &member->usage;

    take_kernels_peak(task, usage);
    if ((__u64)mm != member->mm || BPF_CORE_READ(task, vfork_done))
        return 0;

    __u64 pages = resident_pages(mm), highest = BPF_CORE_READ(mm, hiwater_rss);
    if (pages > highest)
        highest = pages;
    if (highest > usage->peak_pages)
        usage->peak_pages = highest;
    return member->has_exited ? 0 : pages * globals.page_bytes;
}

static __always_inline void note_exec_in_usage(struct task_struct *task, MemberUsage *usage)
{
    take_kernels_peak(task, usage);
    if (usage->is_forked)
        usage->peak_pages = 0;
    usage->is_forked = false;
    usage->inherited_pages = task->signal->maxrss;
}

/* The kernel measures a task's CPU time exactly, and samples its mode at each of its own ticks.
 * This divides the time as getrusage() does, so that neither part ever falls. */
static __always_inline __u64 system_time_of(struct task_struct *task, const ResourceUsage *before,
                                            __u64 runtime)
{
    __u64 sampled = (task->utime + task->stime) >> SHARE_BITS;
    __u64 share = sampled == 0 ? 0 : (task->stime & -(1UL << SHARE_BITS)) / sampled;
    __u64 nsec = (runtime >> SHARE_BITS) * share;

    if (nsec + before->user_nsec > runtime)
        nsec = runtime - before->user_nsec;
    return nsec > before->system_nsec ? nsec : before->system_nsec;
}

/* If two CPUs race here, one gets a negative amount, and the sum is right. */
static __always_inline __u64 take_increase(__u64 *reported, __u64 total)
{
    return total - __sync_lock_test_and_set(reported, total);
}

static __always_inline void measure_usage(struct task_struct *task, ResourceUsage *before,
                                          ResourceUsage *ret)
{
    __u64 runtime = task->se.sum_exec_runtime, system = system_time_of(task, before, runtime);

    ret->user_nsec = take_increase(&before->user_nsec, runtime - system);
    ret->system_nsec = take_increase(&before->system_nsec, system);
    if (bpf_core_field_exists(task->sched_info.run_delay))
        ret->queued_nsec = take_increase(&before->queued_nsec, task->sched_info.run_delay);
    if (bpf_core_field_exists(task->ioac.rchar)) {
        ret->read_bytes = take_increase(&before->read_bytes, task->ioac.rchar);
        ret->written_bytes = take_increase(&before->written_bytes, task->ioac.wchar);
    }
}

static __always_inline void add_to_totals(ResourceUsage *totals, const UsageReport *report)
{
    const ResourceUsage *more = &report->record.usage;

    __sync_fetch_and_add(&totals->user_nsec, more->user_nsec);
    __sync_fetch_and_add(&totals->system_nsec, more->system_nsec);
    __sync_fetch_and_add(&totals->queued_nsec, more->queued_nsec);
    __sync_fetch_and_add(&totals->read_bytes, more->read_bytes);
    __sync_fetch_and_add(&totals->written_bytes, more->written_bytes);

    /* A forked process may yet exec, which voids its peak. */
    if (report->member->usage.is_forked && !report->member->has_exited && !report->is_final)
        return;
    for (int i = 0; i < RESERVE_ATTEMPTS; i++) {
        __u64 peak = totals->peak_rss_bytes;

        if (peak >= more->peak_rss_bytes ||
            __sync_bool_compare_and_swap(&totals->peak_rss_bytes, peak, more->peak_rss_bytes))
            return;
    }
}

static long send_usage(__u32 index, UsageReport *report)
{
    __u32 word = *membership_at(report->member, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (!recording || state != MEMBER_VISIBLE ||
        restriction_of(report->task, report->member, recording, state) == RECORD_HIDDEN)
        return 0;

    /* A process that ends during a pause still has an exit status. */
    CollectorUsage record = report->record;
    if (recording->is_paused)
        record.usage = (ResourceUsage){};
    else
        add_to_totals(&recording->counters.usage, report);
    if ((recording->flags & WANTS_TOTALS_ONLY) ||
        (recording->is_paused && record.wait_status == COLLECTOR_STILL_RUNS))
        return 0;

    if (!write_record(MEMBERSHIP_ID(word), recording, &record.record, sizeof record, false))
        __sync_fetch_and_add(&recording->counters.lost_usage, 1);
    return 0;
}

/* WAIT_STATUS is that of the process, or COLLECTOR_STILL_RUNS. IS_FINAL is for a recording's end.
 */
static __noinline void report_usage(struct task_struct *task, Member *member, int wait_status,
                                    bool is_final)
{
    UsageReport report = { .task = task, .member = member, .is_final = is_final };
    CollectorUsage *record = &report.record;
    MemberUsage *usage = &member->usage;

    start_record(&record->record, RECORD_USAGE, member->pid, member->tid);
    measure_usage(task, &usage->reported, &record->usage);
    record->rss_bytes = usage->reported_rss = observe_memory(task, member);
    record->usage.peak_rss_bytes = usage->peak_pages * globals.page_bytes;
    record->wait_status = wait_status;
    usage->reported_at = record->record.time;
    bpf_loop(member->n_memberships, send_usage, &report, 0);
}

/* A process that runs gets a history of its memory, and of its waits for a CPU. */
static __always_inline void report_usage_if_due(struct task_struct *task, Member *member)
{
    if (member->has_exited || !runs_known_program(task, member))
        return;
    if (rss_has_changed(member->usage.reported_rss, observe_memory(task, member)) ||
        bpf_ktime_get_ns() - member->usage.reported_at > USAGE_INTERVAL_NSEC)
        report_usage(task, member, COLLECTOR_STILL_RUNS, false);
}

/* A task's CPU time is final only once it has left its CPU for good. Freeing its memory, which
 * comes after its exit, can be much of it. This hook is attached only while processes are recorded.
 */
SEC("tp_btf/sched_switch")
int on_last_switch(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[1];

    if (task->exit_state == 0)
        return 0;

    Member *member = find_member(task);
    if (member)
        report_usage(task, member, COLLECTOR_STILL_RUNS, false);
    return 0;
}
