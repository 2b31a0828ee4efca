/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parameters of Start as a typed value. Parsing rejects what would be wrong on any machine and
 * for any caller. io.profd.Profiler.varlink says what each member means. */
#pragma once

#include <limits.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "daemon/shared/plan.h"

typedef enum BranchChoice {
    WANTS_NO_BRANCHES,
    WANTS_ANY_BRANCHES, /* from hardware if there is any, or else emulated */
    WANTS_HARDWARE_BRANCHES,
    WANTS_EMULATED_BRANCHES,
} BranchChoice;

/* A parameter that was not given is zero or NULL. Pointers point into the parsed parameters. */
typedef struct StartSpec {
    /* What to profile. */
    pid_t pid;
    uint32_t threads[LIMIT_THREADS];
    bool launch, is_system_wide;
    const char *cpus, *cgroup;
    char unit[NAME_MAX + 1]; /* with its suffix */

    /* What to sample or count. */
    const char *events;
    bool counts, per_cpu, off_cpu, heap, syscalls;
    uint64_t frequency, period, interval_usec, stack_bytes;
    CallGraph call_graph;
    BranchChoice branches;

    uint64_t delay_usec, duration_usec;
    bool ends_with_caller, has_memory_broker, no_command_lines;
    json_object *command, *labels; /* not yet masked */
} StartSpec;

/* PARAMETERS have passed varlink_check_parameters(). Fails with a ProtocolError. */
int start_spec_parse(json_object *parameters, StartSpec *ret, Error *error);

const char *call_graph_name(CallGraph call_graph);
