/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's kind says what the weights of its samples measure. Code outside the sampler asks for a
 * kind's traits and does not test for the kind itself, so that a new kind is one row in kind.c. */
#pragma once

#include <stdbool.h>

/* The name of the event that samples threads while they are off the CPU. The first event of a
 * recording that has it is a clock. */
#define EVENT_OFF_CPU "off-cpu"
/* The name under which a recording's clock and its off-CPU event are read as one event. */
#define EVENT_WALL_TIME "wall-time"

typedef enum EventUnit {
    UNIT_EVENTS,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
} EventUnit;

typedef enum EventKind {
    EVENT_KIND_OCCURRENCES, /* cycles, page faults and anything else that is counted */
    EVENT_KIND_CPU_TIME,
    EVENT_KIND_OFF_CPU,
    EVENT_KIND_WALL_TIME, /* never stored in a recording */
    EVENT_KIND_WAKERS,    /* the part of the blocked time that another task ended */
    EVENT_KIND_HEAP_ALLOCATED,
    EVENT_KIND_HEAP_PEAK,
    EVENT_KIND_HEAP_LEAKED,
    EVENT_KIND_SYSCALLS,
    EVENT_KIND_SYSCALL_ERRORS,
    EVENT_KIND_SYSCALL_TIME,
    EVENT_KIND_PATH_LOOKUPS,
    EVENT_KIND_PATH_ERRORS,
    N_EVENT_KINDS,
} EventKind;

typedef struct EventTraits {
    const char *stored_name; /* the name of every such event in a recording, or NULL */
    const char *option;      /* the option of `record` that adds such an event, or NULL */
    const char *feature;     /* the file feature that a reader must know for this kind, or NULL */
    const char *sample_type; /* pprof's word for the weight; NULL for the event's own name */

    /* If samples differ so much in weight that their number says little, views show the weights
     * under this title. Otherwise it is NULL. */
    const char *weight_title;
    EventUnit unit;
    bool has_thread_states; /* views split a cost into running, blocked and preempted */
    bool is_traced;         /* its samples come from hooks in the kernel, and tell no CPU time */
    bool is_default;        /* views show it, rather than the recording's first event */
    bool is_on_request;    /* it repeats another event's weight, so no list of events includes it */
    bool has_exact_leaves; /* only the callers of the innermost frame are sampled */
    bool states_error;     /* views give the sampling error of the weights */
} EventTraits;

const EventTraits *event_traits(EventKind kind);

/* NAME and UNIT are columns of a recording's `events` table. */
EventKind event_kind_of(const char *name, const char *unit);

/* Returns the kind whose `stored_name` is NAME in any letter case, or EVENT_KIND_OCCURRENCES. */
EventKind event_kind_named(const char *name);

/* Returns "ns", "bytes" or "events", the unit as it is written in a recording and in JSON. */
const char *event_unit_name(EventKind kind);
