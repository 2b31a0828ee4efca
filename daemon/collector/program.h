/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loads the BPF program, and runs its task iterator. */
#pragma once

#include "common/base/error.h"
#include "common/base/vector.h"
#include "daemon/collector/maps.h"

/* These hooks cost every task on the machine a little, so each set is attached only while
 * recordings use it. */
typedef enum HookSetId {
    HOOKS_USAGE,
    HOOKS_OFF_CPU,
    HOOKS_SYSCALLS,
    HOOKS_HEAP,
    N_HOOK_SETS,
} HookSetId;

#define HOOKS_PER_SET 2

typedef struct HookSet {
    int programs[HOOKS_PER_SET], links[HOOKS_PER_SET]; /* -1 where there is none */
    unsigned n_users;
    uint64_t released_at;
} HookSet;

typedef struct BpfProgram {
    int recordings, timers, scopes, subscriptions, notices, rings, runtimes; /* the maps */
    int on_tick;
    BpfGlobals *globals;

    /* Private. */
    int on_task;
    HookSet hook_sets[N_HOOK_SETS];
} BpfProgram;

/* Loads the program, and attaches the hooks that follow tasks through fork, exec and exit. The
 * hooks stay attached until the process ends. */
int program_load(BpfProgram *program, Error *error);

/* Each call of the first needs one of the second, even if it fails. */
int program_hold_hooks(BpfProgram *program, HookSetId id);
void program_release_hooks(BpfProgram *program, HookSetId id);

/* To attach a hook right after it was detached takes the kernel tens of milliseconds. So
 * HOOKS_USAGE, which nearly every recording holds, stays attached until this is called
 * HOOK_LINGER_MSEC after its release. Returns whether it is still attached. */
#define HOOK_LINGER_MSEC 5000
bool program_expire_hooks(BpfProgram *program);

/* Runs REQUEST over the threads of a process, or over all tasks if PIDFD is -1, and fills in its
 * results. What the iterator writes is appended to OUT, which may be NULL. */
int program_visit_tasks(const BpfProgram *program, int pidfd, TaskRequest *request, Buffer *out);
