/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The keys and values of the BPF maps, which the collector and its BPF program share.
 *
 * A member is a task that is in a recording. A timer set is one cgroup's sampling events
 * (event-sets.h). A trigger is a tick that wakes the emulator. A wait is a stretch of off-CPU
 * time. */
#pragma once

#include "common/base/bounds.h"
#include "common/runtime/layout.h"
#include "daemon/shared/collector-records.h"

#define RECORDINGS_MAX 8192
/* The maximum number of timer sets, and of recordings with an emulator. Each has a map entry for
 * each CPU. */
#define PER_CPU_ENTRIES 2048
#define NOTICE_RING_BYTES (256UL * 1024)

/* The most system-wide recordings that share a timer set, or that follow context switches. */
#define SCOPES_MAX 8
/* The number of recordings that one task can be in. The last SCOPES_MAX entries are for system-wide
 * recordings. */
#define MEMBERSHIPS_MAX (LIMIT_RECORDINGS_PER_TASK + SCOPES_MAX)

/* A membership is one word, with a recording's id in the high bits and this state in the low. */
typedef enum MembershipState {
    MEMBER_HIDDEN,
    MEMBER_CANDIDATE, /* hidden while the sampler checks access; an exec ends the candidacy */
    MEMBER_VISIBLE, /* unless the task is not dumpable, and the owner lacks CAP_SYS_PTRACE for it */
    MEMBER_AWAITS_EXEC, /* passed the check, and is recorded from its next exec on */
    MEMBER_MUTED,       /* not one of the threads that were chosen for recording */
    MEMBER_OF_SCOPE,    /* was in a system-wide recording's scope when it last left a CPU */
} MembershipState;

#define MEMBERSHIP_STATE_BITS 3
#define RECORDING_ID_MAX (0xffffffffU >> MEMBERSHIP_STATE_BITS)
#define MEMBERSHIP(id, state) ((id) << MEMBERSHIP_STATE_BITS | (state))
#define MEMBERSHIP_ID(word) ((word) >> MEMBERSHIP_STATE_BITS)
#define MEMBERSHIP_STATE(word) ((word) & ((1U << MEMBERSHIP_STATE_BITS) - 1))

enum {
    WANTS_CALL_GRAPH = 1 << 0,
    WANTS_USER_CHAIN = 1 << 1,
    WANTS_BRANCHES = 1 << 2,
    WANTS_ARGUMENTS = 1 << 3,
    WANTS_SLOWER_TRIGGERS =
        1 << 4, /* trigger less often over time; see daemon/shared/branch-rate.h */
    WANTS_CHOSEN_THREADS = 1 << 5, /* new tasks do not join */
    WANTS_EVERY_TASK = 1 << 6,     /* its owner is root, who may read any task */
    WANTS_FEW_WAKEUPS = 1 << 7,
    WANTS_SYSCALLS = 1 << 8,
    WANTS_HEAP = 1 << 9,
    WANTS_WAKERS = 1 << 10,
    WANTS_TOTALS_ONLY = 1 << 11, /* it has no ring */
};

/* A recording, keyed by its id. The collector writes it once, and then only the BPF program
 * does. */
typedef struct BpfRecording {
    __u32 flags;
    __u32 owner;            /* the owner's uid */
    __u32 ptrace_namespace; /* a user namespace where the owner has CAP_SYS_PTRACE, or zero */
    __u32 stack_bytes;
    __u32 n_events; /* timers from this index on take no samples, and only trigger the emulator */
    __u32 trigger_index;  /* of the timer whose ticks trigger the emulator */
    __u32 trigger_stride; /* one tick in this many is a trigger; zero without an emulator */
    __u32 scope_level;    /* the depth of a system-wide recording's cgroup */
    __u64 scope_id;       /* the id of that cgroup, or zero for the machine */
    __u64 off_cpu_period; /* the off-CPU sampling period; zero if off-CPU time is not recorded */

    __u64 is_paused;
    __u64 user_ticks, triggers, last_wake;
    __u64 syscall_demand, syscall_demand_time; /* see daemon/collector/bpf/syscalls.h */
    CollectorCounters counters;
} BpfRecording;

/* Rings are keyed by a recording's id and a CPU. For the sampler's ring, this replaces the CPU. */
#define SAMPLER_RING 0xffffffffU
#define PAIR_KEY(high, low) ((__u64)(high) << 32 | (low))

/* An event's BPF cookie has its timer set's id, this flag, and its index in the plan. */
#define COOKIE_IS_CLOCK (1U << 16)

/* The state of a timer set on one CPU, keyed by the set's id and the CPU. */
typedef struct BpfTimer {
    __u32 skip; /* a clock's tick is skipped if a random word is below this */
} BpfTimer;

/* By the id of a timer set: the system-wide recordings that take all of its samples. */
typedef struct BpfScopes {
    __u32 ids[SCOPES_MAX];
} BpfScopes;

/* The language runtime of a process. */
typedef struct BpfRuntime {
    __u64 mapped_at;
    RuntimeLayout layout;
} BpfRuntime;

typedef enum NoticeType {
    /* `pid` is in the recordings that follow, and has entered `cgroup_id` if that is set. */
    NOTICE_PROCESS,
    NOTICE_EXIT,  /* `pid` has ended */
    NOTICE_CPU,   /* `cpu` is coming online or going offline */
    NOTICE_TIMER, /* the clocks of `timer` on `cpu` are due for another period */
    /* A program has started that may be about to map an interpreter. */
    NOTICE_INTERPRETER,
} NoticeType;

/* A message from the BPF program to the collector. A task's memberships may follow it. */
typedef struct Notice {
    __u32 type, pid, cpu, timer;
    __u64 cgroup_id;
} Notice;

typedef enum TaskOperation {
    TASKS_FIND_NAMESPACE, /* stores the collector's own PID namespace in the globals */
    TASKS_JOIN,           /* makes each thread a candidate */
    TASKS_REJOIN,         /* makes hidden members candidates again */
    TASKS_ADMIT,          /* makes candidates visible */
    TASKS_SNAPSHOT,       /* writes the registers of each thread that is off its CPU */
    TASKS_SWEEP, /* reports all that is pending; for a `recording` of zero, only long waits */
    TASKS_SET_PAUSED,
} TaskOperation;

/* The input and the results of one run of the task iterator. */
typedef struct TaskRequest {
    __u32 operation, recording;
    __u32 awaits_exec, is_paused;
    __u32 scope_place; /* 1 + the recording's index in `off_cpu_scopes`, if it is system-wide */
    __u32 chosen[LIMIT_THREADS];
    __u64 shortest_wait; /* a sweep reports only waits that are at least this long */

    __u32 n_changed; /* the number of threads that the operation applied to */
    __u32 n_full;    /* the number of threads that are in too many recordings */
    __u64 last_cgroup_id;
} TaskRequest;

/* The program's one global variable, which the collector maps. */
typedef struct BpfGlobals {
    __u64 pid_namespace; /* the kernel's address of profd's PID namespace */
    __u32 pid_level;
    __u32 n_off_cpu_scopes;
    __u32 off_cpu_scopes[SCOPES_MAX]; /* ids of the system-wide recordings of off-CPU time */
    __u64 switches_since;             /* when the hook on context switches was last attached */
    __u64 syscalls_since;             /* the same for the hooks on system calls */
    __u64 lost_notices, page_bytes;
    __u64 n_background; /* recordings whose mappings do not wake the collector */
    TaskRequest request;

    /* For 64-bit and for 32-bit system calls: 1 + the index of the argument that is a path, or
     * zero. */
    __u8 path_arguments[2][SYSCALL_NUMBERS];
} BpfGlobals;
