/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF program's maps, and the types that only the program uses. */
#pragma once

#include "daemon/collector/bpf/kernel.h"
#include "daemon/collector/maps.h"
#include "daemon/shared/runtime/walk-state.h"

#define CHAIN_MAX 127
#define BRANCHES_MAX 64UL
#define BRANCH_WORDS 3UL
#define SIGNATURE_WORDS 32
#define SYSCALL_ENTRIES 64
#define SCRATCH_TEXT_BYTES 3584

/* Identifies a stack with which a thread has left the CPU, and which was sent to its samplers. */
typedef struct WaitSlot {
    __u64 signature, time;
} WaitSlot;

/* The state of daemon/collector/bpf/usage.h for one task. */
typedef struct MemberUsage {
    ResourceUsage reported; /* the task's totals as of its last report, and the memory then */
    __u64 reported_rss, reported_at;
    __u64 peak_pages;
    __u64 inherited_pages; /* the kernel's own figure for the peak, as of the last exec */
    __u64 is_forked;       /* the process still runs its parent's program */
} MemberUsage;

/* The calls with one key that a thread has made since they were last reported. */
typedef struct SyscallEntry {
    __u64 nsec, calls;
    __u32 key_plus_1; /* zero if the entry is free */
    __u32 n_recent;   /* decides how seldom a stack is sampled */
} SyscallEntry;

typedef struct SyscallTable {
    __u64 entered_at, path; /* of the call in progress; the time is zero without one */
    __u64 reported_at;
    __u32 key;
    __u32 is_undumpable; /* so was the task while it made the calls in `entries` */
    SyscallEntry entries[SYSCALL_ENTRIES];
} SyscallTable;

/* What is kept with each task that is in a recording. */
typedef struct Member {
    __u64 mm, exec_id; /* identify the program for which the memberships are valid */
    __u64 runtime;     /* the CPU time that its recordings have been charged */
    __u32 pid, tid;    /* kept here, as an exiting task loses its ids */
    __u32 has_exited, records_syscalls;
    MemberUsage usage;

    __u32 has_reported_undumpable;
    __u32 records_off_cpu;
    __u64 blocked_at, woken_at; /* each is zero unless it is of the present wait */
    __u64 left_cpu_at;          /* zero while the task runs */
    __u64 waited;               /* total off-CPU time, counted from a random start */
    __u32 wait_slot, wait_flags, wait_cpu;
    WaitSlot wait_slots[COLLECTOR_WAIT_SLOTS];

    __u32 n_memberships; /* no entry of `memberships` is in use from this index on */
    __u32 memberships[MEMBERSHIPS_MAX];
} Member;

/* A sample is put together here, as the program's own stack is too small. */
typedef struct Scratch {
    __u32 user_index; /* a ScratchUser */

    /* What the task's language runtime has yielded. Its state is in the RuntimeWalk. */
    __u32 has_read_runtime;
    __u64 runtime_size, script_signature, runtime_stack_top;

    __u64 text_size;
    SavedRegisters user;
    union {
        struct {
            CollectorSample sample;
            __u64 words[N_SAMPLED_REGISTERS + 2 * CHAIN_MAX + 1 + BRANCHES_MAX * BRANCH_WORDS];
        };
        struct {
            CollectorEvent event;
            char text[SCRATCH_TEXT_BYTES];
        };
    };
} Scratch;

/* Programs that can interrupt or preempt each other each have their own Scratch. */
typedef enum ScratchUser {
    SCRATCH_TICK,
    SCRATCH_SWITCH, /* also for wake-ups; interrupts are off during both */
    SCRATCH_SYSCALL,
    SCRATCH_HEAP,
    SCRATCH_SAMPLERS, /* those before this take samples, and have a RuntimeWalk too */
    SCRATCH_EXEC = SCRATCH_SAMPLERS,
    SCRATCH_USERS,
} ScratchUser;

BpfGlobals globals;

/* An iterator can be preempted, but only one runs at a time. */
static Scratch iterator_scratch SEC(".data.iterator");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, Member);
} members SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_USERS);
    __type(key, __u32);
    __type(value, Scratch);
} scratches SEC(".maps");

/* A RuntimeWalk is too large for a per-CPU map. The loader multiplies the entries by the CPUs. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SCRATCH_SAMPLERS);
    __type(key, __u32);
    __type(value, RuntimeWalk);
} walks SEC(".maps");

/* Is kept with the main thread of each process that has a language runtime. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, BpfRuntime);
} runtimes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, SyscallTable);
} syscall_tables SEC(".maps");

#define HASH_MAP(name, key_type, value_type, size)                                                 \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_HASH);                                                           \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(max_entries, size);                                                                 \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* The loader enlarges `timers` and `rings` by the number of CPUs. */
HASH_MAP(recordings, __u32, BpfRecording, RECORDINGS_MAX);
HASH_MAP(timers, __u64, BpfTimer, RECORDINGS_MAX);
HASH_MAP(scopes, __u32, BpfScopes, RECORDINGS_MAX);
/* Has a key for each pair of a timer set's id and the id of a recording whose members it
 * samples. */
HASH_MAP(subscriptions, __u64, __u32, 2 * RECORDINGS_MAX);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, NOTICE_RING_BYTES);
} notices SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, RECORDINGS_MAX);
    __type(key, __u64);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, 64 * 1024);
        });
} rings SEC(".maps");

static __always_inline BpfRecording *find_recording(__u32 id)
{
    return bpf_map_lookup_elem(&recordings, &id);
}

static __always_inline void *find_ring(__u32 id, __u32 cpu)
{
    __u64 key = PAIR_KEY(id, cpu);

    return bpf_map_lookup_elem(&rings, &key);
}

/* Returns the Scratch for a new look at the current task. */
static __always_inline Scratch *take_scratch(__u32 user)
{
    Scratch *scratch = bpf_map_lookup_elem(&scratches, &user);

    if (scratch) {
        scratch->user_index = user;
        scratch->has_read_runtime = false;
    }
    return scratch;
}

/* Caps VALUE in a way that the compiler cannot hide from the verifier. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
    barrier_var(value);
    if (value > limit)
        value = limit;
    barrier_var(value);
    return value;
}
