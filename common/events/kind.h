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
} EventUnit;

typedef enum EventKind {
    EVENT_KIND_OCCURRENCES, /* cycles, page faults and anything else that is counted */
    EVENT_KIND_CPU_TIME,
    EVENT_KIND_OFF_CPU,
    EVENT_KIND_WALL_TIME, /* never stored in a recording */
} EventKind;

typedef struct EventTraits {
    const char *stored_name; /* the name of every such event in a recording, or NULL */
    const char *feature;     /* the file feature that a reader must know for this kind, or NULL */
    const char *sample_type; /* pprof's word for the weight; NULL for the event's own name */
    EventUnit unit;
    bool has_thread_states; /* views split a cost into running and waiting */
    bool shows_weights;     /* samples differ so much in weight that their number says little */
} EventTraits;

const EventTraits *event_traits(EventKind kind);

/* NAME and UNIT are columns of a recording's `events` table. */
EventKind event_kind_of(const char *name, const char *unit);

/* Returns "ns" or "events", the unit as it is written in a recording and in JSON. */
const char *event_unit_name(EventKind kind);
