/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/start-spec.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cgroup-name.h"
#include "common/varlink/protocol.h"

static const char *const call_graphs[] = {
    [CALL_GRAPH_DWARF] = "dwarf",
    [CALL_GRAPH_FP] = "fp",
    [CALL_GRAPH_NONE] = "none",
};

const char *call_graph_name(CallGraph call_graph)
{
    return call_graphs[call_graph];
}

static int parse_scope(json_object *parameters, StartSpec *spec, Error *error)
{
    const char *text = json_get_text(parameters, "unit", NULL);

    if (((spec->pid || spec->launch) && spec->is_system_wide) || (text && spec->cgroup))
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "give only one of a process, a cgroup and a unit");
    if (!text)
        return 0;

    _cleanup_free_ char *unit = unit_name_complete(text);
    if (!*text || strlen(unit) > NAME_MAX)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT, "'%.40s' is not a unit's name", text);

    snprintf(spec->unit, sizeof spec->unit, "%s", unit);
    return 0;
}

static int parse_threads(json_object *parameters, StartSpec *spec, Error *error)
{
    json_object *threads = json_get(parameters, "threads", json_type_array);

    if (!threads)
        return 0;
    if (!spec->pid || spec->launch || json_length(threads) == 0)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "\"threads\" names some of a running process's threads");
    if (json_length(threads) > LIMIT_THREADS)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "too many threads: the limit is %d; name their process", LIMIT_THREADS);

    for (size_t i = 0; i < json_length(threads); i++)
        spec->threads[i] = (uint32_t)json_object_get_int(json_object_array_get_idx(threads, i));
    return 0;
}

/* KEYS ends with NULL. */
static int refuse_any(json_object *parameters, const char *const *keys, const char *why,
                      Error *error)
{
    for (; *keys; keys++)
        if (json_object_object_get(parameters, *keys))
            return error_set(error, PROTOCOL_INVALID_ARGUMENT, "\"%s\" is only for %s", *keys, why);
    return 0;
}

static int parse_call_graph(const char *name, StartSpec *spec, Error *error)
{
    size_t i = 0;

    while (i < ELEMENTSOF(call_graphs) && !streq(call_graphs[i], name))
        i++;
    if (i == ELEMENTSOF(call_graphs))
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "unknown call graph '%.40s'; use dwarf, fp or none", name);
    if (spec->stack_bytes && i != CALL_GRAPH_DWARF)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "only the dwarf call graph takes a stack size");
    if (spec->stack_bytes > LIMIT_STACK_BYTES)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "the stack size is too large: the limit is %d bytes", LIMIT_STACK_BYTES);

    spec->call_graph = (CallGraph)i;
    return 0;
}

static int parse_branches(const char *name, StartSpec *spec, Error *error)
{
    if (!name)
        spec->branches = WANTS_NO_BRANCHES;
    else if (streq(name, "auto"))
        spec->branches = WANTS_ANY_BRANCHES;
    else if (streq(name, "hardware"))
        spec->branches = WANTS_HARDWARE_BRANCHES;
    else if (streq(name, "emulated"))
        spec->branches = WANTS_EMULATED_BRANCHES;
    else
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "unknown kind of branch stacks '%.40s'; use auto, hardware or emulated",
                         name);
    return 0;
}

static int parse_sampling(json_object *parameters, StartSpec *spec, Error *error)
{
    int r =
        refuse_any(parameters, (const char *[]){ "perCpu", "intervalUsec", NULL }, "counts", error);
    if (r < 0)
        return r;
    if (spec->frequency && spec->period)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "give a frequency or a period, not both");

    if (spec->heap && !spec->launch)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "the heap can be followed only in a command that starts with the "
                         "recording, as in 'profctl record --heap -- COMMAND'");
    if (spec->syscalls && spec->is_system_wide)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "system calls are counted only for a command or a process");

    r = parse_call_graph(json_get_text(parameters, "callGraph", "dwarf"), spec, error);
    if (r < 0)
        return r;
    return parse_branches(json_get_text(parameters, "branches", NULL), spec, error);
}

static int parse_counting(json_object *parameters, StartSpec *spec, Error *error)
{
    static const char *const keys[] = { "frequency",  "period",   "callGraph",
                                        "stackBytes", "branches", "offCpu",
                                        "heap",       "syscalls", NULL };

    spec->call_graph = CALL_GRAPH_NONE;
    return refuse_any(parameters, keys, "samples", error);
}

int start_spec_parse(json_object *parameters, StartSpec *ret, Error *error)
{
    StartSpec spec = {
        .pid = (pid_t)json_get_integer(parameters, "pid"),
        .launch = json_get_boolean(parameters, "launch"),
        .is_system_wide = start_is_system_wide(parameters),
        .cpus = json_get_text(parameters, "cpus", NULL),
        .cgroup = json_get_text(parameters, "cgroup", NULL),
        .events = json_get_text(parameters, "events", NULL),
        .counts = json_get_boolean(parameters, "counts"),
        .per_cpu = json_get_boolean(parameters, "perCpu"),
        .off_cpu = json_get_boolean(parameters, "offCpu"),
        .heap = json_get_boolean(parameters, "heap"),
        .syscalls = json_get_boolean(parameters, "syscalls"),
        .frequency = json_get_integer(parameters, "frequency"),
        .period = json_get_integer(parameters, "period"),
        .interval_usec = json_get_integer(parameters, "intervalUsec"),
        .stack_bytes = json_get_integer(parameters, "stackBytes"),
        .delay_usec = json_get_integer(parameters, "delayUsec"),
        .duration_usec = json_get_integer(parameters, "durationUsec"),
        .ends_with_caller = json_get_boolean(parameters, "endsWithCaller"),
        .has_memory_broker = json_get_boolean(parameters, "willLend"),
        .no_command_lines = json_get_boolean(parameters, "noCommandLines"),
        .command = json_get(parameters, "command", json_type_array),
        .labels = json_get(parameters, "labels", json_type_object),
    };

    int r = parse_scope(parameters, &spec, error);
    if (r < 0)
        return r;
    r = parse_threads(parameters, &spec, error);
    if (r < 0)
        return r;
    r = spec.counts ? parse_counting(parameters, &spec, error)
                    : parse_sampling(parameters, &spec, error);
    if (r < 0)
        return r;

    *ret = spec;
    return 0;
}
