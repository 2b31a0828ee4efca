/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the kernel's structures that the BPF program reads. libbpf finds each member's real
 * offset when it loads the program, and the load fails if one is missing. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

/* Declares a function that the verifier checks once, and whose result it takes to be any value.
 * Without __weak, clang infers the result's range and drops a caller's check of it. */
#define GLOBAL_FUNCTION __weak __noinline

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define BINPRM_FLAGS_ENFORCE_NONDUMP 0x1
#define SUID_DUMP_USER 1
#define MMF_DUMPABLE_MASK 0x3
#define PERF_CONTEXT_USER ((__u64)-512)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct user_namespace {
    struct user_namespace *parent;
    struct {
        __u32 val;
    } owner;
    struct {
        unsigned int inum;
    } ns;
};

struct mm_struct {
    struct user_namespace *user_ns;
    unsigned long start_code, end_code, start_stack, arg_start, arg_end, hiwater_rss;
};

/* The counts of resident pages are per-CPU counters since Linux 6.2. */
struct mm_struct___atomic_rss {
    struct {
        struct {
            long counter;
        } count[4];
    } rss_stat;
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct___percpu_rss {
    struct percpu_counter rss_stat[4];
};

/* Depending on the kernel's version, the dumpable flag is in a word of mm_struct, in a bitmap
 * there, or in task_exec_state. */
struct mm_struct___word {
    unsigned long flags;
};

struct mm_struct___bitmap {
    struct {
        unsigned long __mm_flags[1];
    } flags;
};

enum task_dumpable {
    TASK_DUMPABLE_OFF
};

struct task_exec_state {
    enum task_dumpable dumpable;
    struct user_namespace *user_ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct cred {
    struct {
        __u32 val;
    } uid, suid, euid;
};

struct signal_struct {
    struct {
        int counter;
    } live;
    unsigned int flags;
    int group_exit_code;
    unsigned long maxrss;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct thread_struct {
#ifdef BPF_FOR_x86_64
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct thread_info {
#ifdef BPF_FOR_x86_64
    __u32 status;
#endif
    __u32 cpu;
};

/* Each member of these two depends on the kernel's configuration. */
struct sched_info {
    unsigned long long run_delay;
};

struct task_io_accounting {
    __u64 rchar, wchar;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state, flags;
    unsigned int in_execve : 1;
    int on_cpu, pid, tgid, exit_state, exit_code;
    void *stack;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_io_accounting ioac;
    __u64 utime, stime;
    struct mm_struct *mm, *active_mm;
    struct completion *vfork_done;
    struct task_exec_state *exec_state;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    const struct cred *cred;
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct fs_struct *fs;
    __u64 self_exec_id;
    struct thread_struct thread;
};

struct dentry {
    struct {
        const unsigned char *name;
    } d_name;
    struct dentry *d_parent;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    struct path root, pwd;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct file {
    struct {
        struct dentry *dentry;
    } f_path;
};

struct linux_binprm {
    struct file *file;
    unsigned int secureexec : 1;
    unsigned int interp_flags;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* The saved registers are part of the kernel's ABI, and need no relocation. */
#ifdef BPF_FOR_x86_64

typedef struct SavedRegisters {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    __u64 ip, cs, flags, sp, ss;
} SavedRegisters;

#define N_SAMPLED_REGISTERS 18
#define USER32_CS 0x23
#define TS_COMPAT 0x2
#define SYSCALL_WAIT4 61
#define SYSCALL_CLOCK_GETTIME 228

static __always_inline bool registers_are_of_kernel(const SavedRegisters *registers)
{
    return (registers->cs & 3) == 0;
}

static __always_inline bool registers_are_32_bit(const SavedRegisters *registers)
{
    return (__u16)registers->cs == USER32_CS;
}

static __always_inline void registers_to_perf_order(const SavedRegisters *from, __u64 *to)
{
    const __u64 words[N_SAMPLED_REGISTERS] = {
        from->ax,  from->bx,  from->cx,  from->dx,    from->si,  from->di,
        from->bp,  from->sp,  from->ip,  from->flags, from->r8,  from->r9,
        from->r10, from->r11, from->r12, from->r13,   from->r14, from->r15,
    };

    __builtin_memcpy(to, words, sizeof words);
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return task->thread.fsbase;
}

static __always_inline __u64 go_register_of(const SavedRegisters *registers)
{
    return registers->r14;
}

/* An interrupt from user mode runs on the task's own stack, and saves no system call's number. */
static __always_inline bool registers_are_of_interrupt(const SavedRegisters *registers)
{
    return (__s64)registers->orig_ax < 0;
}

/* A 64-bit program can make a 32-bit call too. */
static __always_inline bool syscall_is_32_bit(struct task_struct *task)
{
    return task->thread_info.status & TS_COMPAT;
}

/* Returns the first or the second argument, or of a 64-bit call the fifth. */
static __always_inline __u64 syscall_number_of(const SavedRegisters *from, bool is_32_bit)
{
    return from->orig_ax;
}

static __always_inline __u64 syscall_argument(const SavedRegisters *from, bool is_32_bit,
                                              __u32 index)
{
    if (is_32_bit)
        return (__u32)(index == 0 ? from->bx : from->cx);
    if (index <= 1)
        return index == 0 ? from->di : from->si;
    return from->r8;
}

#else

typedef struct SavedRegisters {
    __u64 x[31], sp, ip, pstate;
} SavedRegisters;

#define N_SAMPLED_REGISTERS 33
#define PSR_MODE32_BIT 0x10
#define SYSCALL_WAIT4 260
#define SYSCALL_CLOCK_GETTIME 113

static __always_inline bool registers_are_of_kernel(const SavedRegisters *registers)
{
    return (registers->pstate & 0xf) != 0;
}

static __always_inline bool registers_are_32_bit(const SavedRegisters *registers)
{
    return registers->pstate & PSR_MODE32_BIT;
}

static __always_inline void registers_to_perf_order(const SavedRegisters *from, __u64 *to)
{
    __builtin_memcpy(to, from, N_SAMPLED_REGISTERS * sizeof *to);
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

static __always_inline __u64 go_register_of(const SavedRegisters *registers)
{
    return registers->x[28];
}

/* Every interrupt runs on a stack of its own. */
static __always_inline bool registers_are_of_interrupt(const SavedRegisters *registers)
{
    return false;
}

static __always_inline bool syscall_is_32_bit(struct task_struct *task)
{
    const SavedRegisters *saved = (void *)bpf_task_pt_regs(task);
    __u64 pstate = 0;

    bpf_probe_read_kernel(&pstate, sizeof pstate, &saved->pstate);
    return pstate & PSR_MODE32_BIT;
}

/* Returns the first or the second argument, or of a 64-bit call the fifth. */
static __always_inline __u64 syscall_number_of(const SavedRegisters *from, bool is_32_bit)
{
    return (__u32)(is_32_bit ? from->x[7] : from->x[8]);
}

static __always_inline __u64 syscall_argument(const SavedRegisters *from, bool is_32_bit,
                                              __u32 index)
{
    if (index > 1)
        return from->x[4];

    __u64 value = index == 0 ? from->x[0] : from->x[1];
    return is_32_bit ? (__u32)value : value;
}

#endif

/* The context that a BPF program gets from a perf event. */
typedef struct TickContext {
    SavedRegisters registers;
    __u64 sample_period;
} TickContext;

static __always_inline bool task_is_dumpable(struct task_struct *task)
{
    const struct mm_struct___bitmap *with_bitmap = (void *)task->mm;
    const struct mm_struct___word *with_word = (void *)task->mm;

    if (bpf_core_field_exists(task->exec_state))
        return task->exec_state->dumpable == SUID_DUMP_USER;
    if (bpf_core_field_exists(with_bitmap->flags.__mm_flags))
        return (with_bitmap->flags.__mm_flags[0] & MMF_DUMPABLE_MASK) == SUID_DUMP_USER;
    return (with_word->flags & MMF_DUMPABLE_MASK) == SUID_DUMP_USER;
}

/* Returns the user namespace in which CAP_SYS_PTRACE is needed to read the task while it is not
 * dumpable. */
static __always_inline struct user_namespace *user_namespace_of_memory(struct task_struct *task)
{
    if (bpf_core_field_exists(task->exec_state))
        return BPF_CORE_READ(task, exec_state, user_ns);
    return BPF_CORE_READ(task, mm, user_ns);
}

static __always_inline __u64 cgroup_id_of(struct task_struct *task)
{
    return task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Counts the pages of files, anonymous memory and shared memory, as getrusage() does. */
static __always_inline __u64 resident_pages(struct mm_struct *mm)
{
    const struct mm_struct___atomic_rss *atomic = (void *)mm;
    const struct mm_struct___percpu_rss *percpu = (void *)mm;
    __s64 pages = 0;

    if (bpf_core_field_exists(atomic->rss_stat.count))
        pages = BPF_CORE_READ(atomic, rss_stat.count[0].counter) +
                BPF_CORE_READ(atomic, rss_stat.count[1].counter) +
                BPF_CORE_READ(atomic, rss_stat.count[3].counter);
    else if (bpf_core_field_exists(percpu->rss_stat[0].count))
        pages = BPF_CORE_READ(percpu, rss_stat[0].count) +
                BPF_CORE_READ(percpu, rss_stat[1].count) + BPF_CORE_READ(percpu, rss_stat[3].count);
    return pages > 0 ? pages : 0;
}

static __always_inline int wait_status_of(struct task_struct *task)
{
    return task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
                                                   : task->exit_code;
}

static __always_inline bool read_saved_registers(struct task_struct *task, SavedRegisters *ret)
{
    return bpf_probe_read_kernel(ret, sizeof *ret, (void *)bpf_task_pt_regs(task)) == 0;
}
