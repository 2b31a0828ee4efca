/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the system calls of members, and samples their stacks.
 *
 * Each thread adds up its calls in a small table, by key: the call's number, and whether it failed.
 * The table is reported at an exec and an exit, and ten times a second while the thread makes
 * calls. So the counts are exact, and the recorder divides them among the sampled stacks.
 *
 * Two strides decide which calls are sampled. The entry's own grows with its rate, so that a rare
 * call is sampled beside a frequent one; a long call is exempt from it. The recording's grows with
 * the rate at which all its threads ask for samples, its demand; a long call divides it by its
 * milliseconds. */
#pragma once

#include "common/events/heap-message.h"
#include "daemon/collector/bpf/samples.h"

#define SYSCALL_INTERVAL_NSEC 100000000
#define SYSCALL_PROBES 8
#define SYSCALL_BYTES_PER_CALL (1024UL * 1024)
/* An entry's stride grows by 1 for each this many of its recent calls. */
#define CALLS_PER_STRIDE 128
#define LONG_CALL_NSEC 1000000
#define LONG_CALL_DIVISOR_MAX 16
/* The demand fades over this time. Up to DEMAND_MET_IN_FULL it is met, and beyond that the
 * recording gets about SAMPLES_PER_DEMAND samples in that time. */
#define DEMAND_USEC 1000000
#define DEMAND_MET_IN_FULL 1024
#define SAMPLES_PER_DEMAND 256
/* The demand has a fraction, or rounding would fade it as fast as single calls add to it. */
#define DEMAND_FRACTION_BITS 10
#define ERRNO_MAX 4095
/* As a table's key: the call in progress is from libprofd-heap.so. */
#define KEY_OF_OURS (~0U)

typedef struct SyscallReport {
    CollectorEvent event;
    struct task_struct *task;
    Member *member;
    SyscallTable *table;
    bool frees_entries;
} SyscallReport;

/* Whether the recording gets the calls in the table. They were made before any exec or exit that is
 * now under way. */
static __always_inline bool takes_syscalls(struct task_struct *task, const SyscallTable *table,
                                           const BpfRecording *recording, __u32 state)
{
    if (!(recording->flags & WANTS_SYSCALLS) || recording->is_paused || state != MEMBER_VISIBLE)
        return false;
    return !table->is_undumpable || (recording->flags & WANTS_EVERY_TASK) ||
           may_read_undumpable(task, recording);
}

static long send_syscalls(__u32 index, SyscallReport *report)
{
    __u32 word = *membership_at(report->member, index);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (recording &&
        takes_syscalls(report->task, report->table, recording, MEMBERSHIP_STATE(word)) &&
        !write_event(MEMBERSHIP_ID(word), recording, &report->event, false))
        __sync_fetch_and_add(&recording->counters.lost_traced, report->event.syscalls.calls);
    return 0;
}

static long report_entry(__u32 index, SyscallReport *report)
{
    SyscallEntry *entry = &report->table->entries[at_most(index, SYSCALL_ENTRIES - 1)];

    if (entry->calls > 0) {
        report->event.syscalls.key = entry->key_plus_1 - 1;
        report->event.syscalls.calls = __sync_lock_test_and_set(&entry->calls, 0);
        report->event.syscalls.nsec = __sync_lock_test_and_set(&entry->nsec, 0);
        bpf_loop(report->member->n_memberships, send_syscalls, report, 0);
    }
    entry->n_recent -= entry->n_recent / 4;
    if (report->frees_entries)
        entry->key_plus_1 = entry->n_recent = 0;
    return 0;
}

/* Any task may call this, but only the table's own thread may free its entries. */
static __noinline void report_syscalls(struct task_struct *task, Member *member, bool frees_entries)
{
    SyscallReport report = { .task = task, .member = member, .frees_entries = frees_entries };

    if (!member->records_syscalls)
        return;
    report.table = bpf_task_storage_get(&syscall_tables, task, NULL, 0);
    if (!report.table)
        return;

    start_record(&report.event.record, RECORD_SYSCALLS, member->pid, member->tid);
    report.table->reported_at = report.event.record.time;
    bpf_loop(SYSCALL_ENTRIES, report_entry, &report, 0);
}

/* Returns the index of the key's entry, or of a free one for it, or else SYSCALL_ENTRIES. */
GLOBAL_FUNCTION __u64 find_syscall_entry(const SyscallTable *table, __u32 key)
{
    if (!table)
        return SYSCALL_ENTRIES;

    __u64 first = (key * HASH_FACTOR) >> 32;
    for (int i = 0; i < SYSCALL_PROBES; i++) {
        __u64 index = at_most((first + i) % SYSCALL_ENTRIES, SYSCALL_ENTRIES - 1);
        __u32 found = table->entries[index].key_plus_1;

        if (found == key + 1 || found == 0)
            return index;
    }
    return SYSCALL_ENTRIES;
}

/* A call that has just returned. */
typedef struct Syscall {
    void *context;
    Member *member;
    SyscallTable *table;
    Scratch *scratch;
    __u64 nsec, now, budget;
    __u32 key, stride;
} Syscall;

static long send_path(__u32 index, Syscall *call)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 word = *membership_at(call->member, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (recording && takes_syscalls(task, call->table, recording, state) &&
        !restriction_of(task, call->member, recording, state) &&
        !write_event_with_text(MEMBERSHIP_ID(word), recording, call->scratch))
        __sync_fetch_and_add(&recording->counters.lost_traced, 1);
    return 0;
}

/* The path is read as the call returns, when the kernel has made its page present. */
static __noinline void report_path(Syscall *call)
{
    Scratch *scratch = call->scratch;
    long size =
        bpf_probe_read_user_str(scratch->text, COLLECTOR_PATH_BYTES, (void *)call->table->path);

    if (size <= 1)
        return;

    scratch->text_size = size;
    scratch->event = (CollectorEvent){ .syscalls.key = call->key };
    start_record_at(&scratch->event.record, RECORD_PATH, call->member->pid, call->member->tid,
                    call->now);
    bpf_loop(call->member->n_memberships, send_path, call, 0);
}

/* CPUs that race here lose some of the demand, which only makes the stride a little shorter. */
static __always_inline void add_demand(BpfRecording *recording, __u64 stride, __u64 now)
{
    __s64 elapsed = now - recording->syscall_demand_time;
    __u64 usec = elapsed > 0 ? (__u64)elapsed / 1000 : 0;

    recording->syscall_demand = recording->syscall_demand * DEMAND_USEC / (DEMAND_USEC + usec) +
                                (stride << DEMAND_FRACTION_BITS);
    recording->syscall_demand_time = now;
}

static long sample_syscall(__u32 index, Syscall *call)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 word = *membership_at(call->member, index), state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));
    Scratch *scratch = call->scratch;

    if (!recording || !takes_syscalls(task, call->table, recording, state))
        return 0;

    __u64 demand = recording->syscall_demand >> DEMAND_FRACTION_BITS;
    __u64 stride = demand < DEMAND_MET_IN_FULL ? 1 : demand / SAMPLES_PER_DEMAND;
    __u64 divisor = at_most(call->nsec / LONG_CALL_NSEC, LONG_CALL_DIVISOR_MAX);
    if (divisor > 1)
        stride = (stride + divisor - 1) / divisor;
    if (bpf_get_prandom_u32() % stride != 0 || restriction_of(task, call->member, recording, state))
        return 0;

    add_demand(recording, stride, call->now);
    start_sample(task, call->member, scratch, RECORD_SYSCALL_STACK);
    scratch->sample.index = call->key;
    scratch->sample.period = stride * call->stride;
    scratch->sample.nsec = stride * call->stride * call->nsec;
    capture_current_task(call->context, scratch, recording, 0);
    send_sample(MEMBERSHIP_ID(word), recording, scratch, &call->budget);
    return 0;
}

static long send_undumpable(__u32 index, CollectorEvent *event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Member *member = find_member(task);
    __u32 word = member ? *membership_at(member, index) : 0, state = MEMBERSHIP_STATE(word);
    BpfRecording *recording = find_recording(MEMBERSHIP_ID(word));

    if (member && recording && (recording->flags & (WANTS_SYSCALLS | WANTS_HEAP)) &&
        state == MEMBER_VISIBLE && restriction_of(task, member, recording, state) == RECORD_HIDDEN)
        write_event_or_count(MEMBERSHIP_ID(word), recording, event, false);
    return 0;
}

/* Only the first time is reported, as later ones would tell what the hidden task does. */
static __noinline void report_undumpable(Member *member)
{
    CollectorEvent event = {};

    if (member->has_reported_undumpable)
        return;

    member->has_reported_undumpable = true;
    start_record(&event.record, RECORD_UNDUMPABLE, member->pid, member->tid);
    bpf_loop(member->n_memberships, send_undumpable, &event, 0);
}

/* Adds the call to its thread's table, and sets its stride. */
static __noinline void count_syscall(Syscall *call)
{
    struct task_struct *task = bpf_get_current_task_btf();
    SyscallTable *table = call->table;
    bool is_undumpable = !task_is_dumpable(task);

    __u64 index = find_syscall_entry(table, call->key);
    if (index >= SYSCALL_ENTRIES || is_undumpable != table->is_undumpable) {
        report_syscalls(task, call->member, true);
        table->is_undumpable = is_undumpable;
        if (is_undumpable)
            report_undumpable(call->member);
        index = find_syscall_entry(table, call->key);
    }

    SyscallEntry *entry = &table->entries[at_most(index, SYSCALL_ENTRIES - 1)];
    entry->key_plus_1 = call->key + 1;
    __sync_fetch_and_add(&entry->nsec, call->nsec);
    __sync_fetch_and_add(&entry->calls, 1);
    call->stride = call->nsec >= LONG_CALL_NSEC ? 1 : 1 + entry->n_recent / CALLS_PER_STRIDE;
    entry->n_recent++;
}

static __always_inline bool is_from_heap_library(__u64 number, const SavedRegisters *registers)
{
    return syscall_argument(registers, false, number == SYSCALL_WAIT4 ? 0 : 4) == HEAP_MESSAGE_PID;
}

/* This hook and the next are attached only while some recording counts system calls. */
SEC("tp_btf/sys_enter")
int on_syscall_enter(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Member *member = find_member(task);
    __u64 number = arguments[1];
    SavedRegisters registers;

    if (!member || !member->records_syscalls)
        return 0;

    SyscallTable *table =
        bpf_task_storage_get(&syscall_tables, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!table)
        return 0;

    bool is_32_bit = syscall_is_32_bit(task);
    number = at_most(number, SYSCALL_NUMBERS - 1);
    __u32 argument =
        is_32_bit ? globals.path_arguments[1][number] : globals.path_arguments[0][number];

    bool may_be_ours = number == SYSCALL_WAIT4 || number == SYSCALL_CLOCK_GETTIME;

    table->path = 0;
    if ((argument > 0 || may_be_ours) && read_saved_registers(task, &registers)) {
        if (argument > 0) {
            table->path = syscall_argument(&registers, is_32_bit, argument - 1);
        } else if (is_from_heap_library(number, &registers)) {
            table->key = KEY_OF_OURS;
            return 0;
        }
    }
    table->key = number | (is_32_bit ? SYSCALL_32_BIT : 0);
    table->entered_at = bpf_ktime_get_ns();
    if (!table->reported_at)
        table->reported_at = table->entered_at;
    return 0;
}

/* A call that seccomp refuses passes only the hook at its return. So does the fork that a new task
 * returns from, but that has not failed. Returns whether the call counts. */
static __noinline bool enter_late(SyscallTable *table, __s32 result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_ours = table->key == KEY_OF_OURS, is_32_bit = syscall_is_32_bit(task);
    SavedRegisters registers;

    table->key = 0;
    if (is_ours || result >= 0 || result < -ERRNO_MAX || !read_saved_registers(task, &registers))
        return false;

    table->key = at_most(syscall_number_of(&registers, is_32_bit), SYSCALL_NUMBERS - 1) |
                 (is_32_bit ? SYSCALL_32_BIT : 0);
    table->path = 0;
    table->entered_at = bpf_ktime_get_ns();
    return true;
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Syscall call = { arguments, .table = bpf_task_storage_get(&syscall_tables, task, NULL, 0),
                     .budget = SYSCALL_BYTES_PER_CALL };
    SyscallTable *table = call.table;

    if (!table || (!table->entered_at && !enter_late(table, (__s32)arguments[1])))
        return 0;

    __s64 result = table->key & SYSCALL_32_BIT ? (__s32)arguments[1] : (__s64)arguments[1];
    call.now = bpf_ktime_get_ns();
    call.nsec = call.now - table->entered_at;
    call.key = table->key | (result < 0 && result >= -ERRNO_MAX ? SYSCALL_FAILED : 0);
    table->entered_at = 0;

    call.member = find_member(task);
    call.scratch = take_scratch(SCRATCH_SYSCALL);
    if (!call.member || !call.scratch)
        return 0;

    count_syscall(&call);
    if (table->path)
        report_path(&call);
    if (call.stride == 1 || bpf_get_prandom_u32() % call.stride == 0)
        bpf_loop(call.member->n_memberships, sample_syscall, &call, 0);
    if (call.now - table->reported_at > SYSCALL_INTERVAL_NSEC)
        report_syscalls(task, call.member, false);
    return 0;
}

/* The return of a call that was entered before the hooks were last attached may have gone unseen.
 */
static __always_inline void start_counting_syscalls(struct task_struct *task, Member *member)
{
    SyscallTable *table = bpf_task_storage_get(&syscall_tables, task, NULL, 0);

    member->records_syscalls = true;
    if (table && table->entered_at < globals.syscalls_since)
        table->entered_at = 0;
}

/* The path of an exec was in the memory that the exec has replaced. */
static __always_inline void note_exec_in_syscalls(struct task_struct *task, Member *member)
{
    SyscallTable *table =
        member->records_syscalls ? bpf_task_storage_get(&syscall_tables, task, NULL, 0) : NULL;

    member->has_reported_undumpable = false;
    if (table)
        table->path = 0;
    report_syscalls(task, member, true);
}
