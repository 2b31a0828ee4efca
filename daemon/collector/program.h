/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loads the BPF program, and runs its task iterator. */
#pragma once

#include "common/base/error.h"
#include "common/base/vector.h"
#include "daemon/collector/maps.h"

typedef struct BpfProgram {
    int recordings, timers, scopes, subscriptions, notices, rings, runtimes; /* the maps */
    int on_tick;
    BpfGlobals *globals;

    /* Private. */
    int on_task, on_switch, switch_link;
} BpfProgram;

/* Loads the program, and attaches the hooks that follow tasks through fork, exec and exit. The
 * hooks stay attached until the process ends. */
int program_load(BpfProgram *program, Error *error);

/* Attaches or detaches the hook on context switches. */
int program_follow_switches(BpfProgram *program, bool is_wanted);

/* Runs REQUEST over the threads of a process, or over all tasks if PIDFD is -1, and fills in its
 * results. What the iterator writes is appended to OUT, which may be NULL. */
int program_visit_tasks(const BpfProgram *program, int pidfd, TaskRequest *request, Buffer *out);
