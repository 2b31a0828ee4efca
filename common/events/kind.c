/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/events/kind.h"

#include <strings.h>

#include "common/base/macro.h"

static const char *const unit_names[] = {
    [UNIT_EVENTS] = "events",
    [UNIT_NANOSECONDS] = "ns",
    [UNIT_BYTES] = "bytes",
};

#define HEAP(name, type)                                                                           \
    .stored_name = (name), .option = "--heap", .sample_type = (type), .weight_title = "Bytes",     \
    .unit = UNIT_BYTES, .is_traced = true, .states_error = true
#define SYSCALLS(name, title)                                                                      \
    .stored_name = (name), .option = "--syscalls", .weight_title = (title), .is_traced = true

static const EventTraits kinds[N_EVENT_KINDS] = {
    [EVENT_KIND_OCCURRENCES] = { .unit = UNIT_EVENTS },
    [EVENT_KIND_CPU_TIME] = { .unit = UNIT_NANOSECONDS, .sample_type = "cpu" },
    [EVENT_KIND_OFF_CPU] = { .unit = UNIT_NANOSECONDS,
                             .stored_name = EVENT_OFF_CPU,
                             .option = "--off-cpu",
                             .feature = "off-cpu",
                             .sample_type = "wall",
                             .weight_title = "Time",
                             .has_thread_states = true },
    [EVENT_KIND_WALL_TIME] = { .unit = UNIT_NANOSECONDS,
                               .sample_type = "wall",
                               .weight_title = "Time",
                               .has_thread_states = true },
    [EVENT_KIND_WAKERS] = { .unit = UNIT_NANOSECONDS,
                            .stored_name = "wakers",
                            .option = "--off-cpu",
                            .sample_type = "delay",
                            .is_on_request = true,
                            .weight_title = "Time",
                            .is_traced = true },
    [EVENT_KIND_HEAP_ALLOCATED] = { HEAP("heap-allocated", "alloc_space"), .is_default = true },
    [EVENT_KIND_HEAP_PEAK] = { HEAP("heap-peak", "peak_space") },
    [EVENT_KIND_HEAP_LEAKED] = { HEAP("heap-leaked", "inuse_space") },
    [EVENT_KIND_SYSCALLS] = { SYSCALLS("syscalls", "Calls"), .has_exact_leaves = true,
                              .is_default = true },
    [EVENT_KIND_SYSCALL_ERRORS] = { SYSCALLS("syscall-errors", "Errors"),
                                    .has_exact_leaves = true },
    [EVENT_KIND_SYSCALL_TIME] = { SYSCALLS("syscall-time", "Time"), .unit = UNIT_NANOSECONDS },
    [EVENT_KIND_PATH_LOOKUPS] = { SYSCALLS("path-lookups", "Calls"), .has_exact_leaves = true },
    [EVENT_KIND_PATH_ERRORS] = { SYSCALLS("path-errors", "Errors"), .has_exact_leaves = true },
};

const EventTraits *event_traits(EventKind kind)
{
    return &kinds[kind];
}

EventKind event_kind_of(const char *name, const char *unit)
{
    ARRAY_FOREACH(traits, kinds)
        if (traits->stored_name && streq(name, traits->stored_name) &&
            streq(unit, unit_names[traits->unit]))
            return (EventKind)(traits - kinds);
    return streq(unit, unit_names[UNIT_NANOSECONDS]) ? EVENT_KIND_CPU_TIME : EVENT_KIND_OCCURRENCES;
}

EventKind event_kind_named(const char *name)
{
    ARRAY_FOREACH(traits, kinds)
        if (traits->stored_name && strcasecmp(name, traits->stored_name) == 0)
            return (EventKind)(traits - kinds);
    return EVENT_KIND_OCCURRENCES;
}

const char *event_unit_name(EventKind kind)
{
    return unit_names[kinds[kind].unit];
}
