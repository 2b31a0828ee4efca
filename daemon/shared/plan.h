/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A plan says what one recording samples or counts, and this module is the one place that turns it
 * into a perf_event_attr. profd makes the plan from a request, and the sampler probes it and
 * adjusts it to what the kernel accepts. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/parse.h"
#include "common/events/kind.h"
#include "common/events/syntax.h"

/* A hybrid processor has several kinds of cores, each with a PMU and codes of its own. */
#define CORE_KINDS_MAX 8

typedef struct EventCode {
    bool exists;
    uint32_t type;
    uint64_t config[3];
} EventCode;

typedef enum EventStatus {
    EVENT_USABLE,
    EVENT_UNSUPPORTED,
    EVENT_GROUP_TOO_LARGE, /* its group is larger than the PMU */
} EventStatus;

typedef struct PlannedEvent {
    /* `name` is for display; `text` can be parsed again. */
    char name[EVENT_TEXT_SIZE], text[EVENT_TEXT_SIZE];
    EventCode codes[CORE_KINDS_MAX];
    EventModifiers modifiers;
    uint32_t leader; /* the number of its group's first event; zero if it is in no group */
    EventKind kind;
    bool is_software;
    uint64_t frequency, period; /* one is set, unless the plan counts */
    EventStatus status;
} PlannedEvent;

static inline bool event_is_clock(const PlannedEvent *event)
{
    return event->kind == EVENT_KIND_CPU_TIME;
}

/* The events that need no timer come last in a plan. */
static inline bool event_needs_timer(const PlannedEvent *event)
{
    return event->kind != EVENT_KIND_OFF_CPU && !event_traits(event->kind)->is_traced;
}

typedef enum CallGraph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE,
} CallGraph;

typedef enum Branches {
    BRANCHES_NONE,
    BRANCHES_HARDWARE, /* sampled with the first event */
    BRANCHES_EMULATED,
} Branches;

typedef struct Plan {
    PlannedEvent events[LIMIT_EVENTS];
    uint32_t n_events;
    bool counts;         /* the plan counts events, and takes no samples */
    bool is_system_wide; /* the scope is the machine, some CPUs, a cgroup or a unit */
    bool is_background;  /* wakes up seldom, and so may miss a file that is soon deleted */
    CallGraph call_graph;
    uint32_t stack_bytes;
    Branches branches;
    uint32_t detuning; /* by how many parts in a million a clock's period is shortened */

    bool has_pmu;
    uint32_t n_kinds;
    uint8_t kind_of_cpu[CPU_NUMBER_MAX + 1];
    bool skips_cpu[CPU_NUMBER_MAX + 1];

    /* What the kernel can do. */
    bool has_lost_counts, has_cgroup_ids, has_cgroup_names;
} Plan;

#define PLAN_FOREACH(event, plan)                                                                  \
    for (__typeof__(&(plan)->events[0]) event = (plan)->events;                                    \
         event < (plan)->events + (plan)->n_events; event++)

/* A set of a plan's events is a bit mask, with a bit for each index. */
#define EVENT_BIT(index) (UINT64_C(1) << (index))

/* Returns the set of usable events that are scheduled together with the one at INDEX, itself
 * included. */
uint64_t plan_group_of(const Plan *plan, size_t index);

/* These two tell whether any event in the set MEMBERS needs a hardware counter, or is pinned. */
bool plan_needs_counters(const Plan *plan, uint64_t members);
bool plan_is_pinned(const Plan *plan, uint64_t members);

/* What a perf event is opened for. A sideband event reports forks, exits, task names and mappings.
 * A trigger wakes the emulator. An anchor is never enabled or inherited: it holds a ring buffer, or
 * keeps the kernel from swapping the events of a parent and its child. */
typedef enum EventRole {
    ROLE_PLANNED,
    ROLE_SIDEBAND,
    ROLE_MAPPINGS, /* the sideband of a thread that is not itself recorded */
    ROLE_DOORBELL, /* wakes its reader at any mapping */
    ROLE_TRIGGER,
    ROLE_ANCHOR,
    ROLE_CLOCK,    /* runs whenever the counters beside it should */
    ROLE_LIFELINE, /* hangs up when a task and its descendants are gone */
} EventRole;

/* The caller frees the copy. */
Plan *plan_copy(const Plan *plan);

/* Work that repeats at the sampling period would be found at one place each time. So clocks tick a
 * little faster than was asked, by a random amount that each call chooses anew. */
void plan_detune(Plan *plan);

/* A detuned clock keeps the rate that was asked for if each tick is dropped when a random 32-bit
 * word is below the returned threshold. */
uint32_t plan_surplus_threshold(const Plan *plan);

/* Returns the weight of a sample of the event, given the period that the kernel reports. */
uint64_t plan_sample_weight(const PlannedEvent *event, uint64_t period);

/* Estimates how many interrupts a second the plan's events cost a busy CPU. */
uint64_t plan_interrupt_rate(const Plan *plan);

/* Returns the index of the first event of this kind, or -1. */
int plan_find_kind(const Plan *plan, EventKind kind);

static inline bool plan_has_kind(const Plan *plan, EventKind kind)
{
    return plan_find_kind(plan, kind) >= 0;
}

static inline bool plan_records_off_cpu(const Plan *plan)
{
    return plan_has_kind(plan, EVENT_KIND_OFF_CPU);
}

/* Whether the first event is a clock that ticks in user mode, and so can trigger the emulator. */
bool plan_first_event_can_trigger(const Plan *plan);

/* These two return the attributes of an event that starts disabled. */
struct perf_event_attr plan_event_attr(const Plan *plan, size_t index, uint32_t kind);
struct perf_event_attr plan_role_attr(const Plan *plan, EventRole role);

/* Returns the CPU time between two samples of the first event. For a fixed period of an event that
 * is no clock, that cannot be known, and DEFAULT_FREQUENCY is assumed. */
uint64_t plan_period_nsec(const Plan *plan);

/* Returns the CPU time between two emulated branch stacks, before their rate is lowered.
 */
uint64_t plan_trigger_period(const Plan *plan);
