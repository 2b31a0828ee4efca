/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What an event's weights measure. Code outside the sampler asks for a kind's traits and does not
 * test for the kind itself, so that a new kind is one row in kind.c. */
#pragma once

#include <stdbool.h>

/* The name of the event whose samples are of threads that wait. The recording's first event is then
 * a clock. */
#define EVENT_OFF_CPU "off-cpu"
/* The name under which that clock and that event are read as one. */
#define EVENT_WALL_TIME "wall-time"

typedef enum EventUnit {
    UNIT_EVENTS,
    UNIT_NANOSECONDS,
} EventUnit;

typedef enum EventKind {
    EVENT_KIND_OCCURRENCES, /* cycles, page faults and any other that is counted */
    EVENT_KIND_CPU_TIME,
    EVENT_KIND_OFF_CPU,
    EVENT_KIND_WALL_TIME, /* never stored */
} EventKind;

typedef struct EventTraits {
    EventUnit unit;
    const char *stored_name; /* that all events of the kind have in a recording, or NULL */
    const char *feature;     /* that a reader of such a recording must know, or NULL */
    const char *sample_type; /* pprof's word for the weight; NULL for the event's own name */
    bool has_thread_states;  /* views split a cost into running and waiting */
    bool shows_weights;      /* samples differ so much in weight that their number says little */
} EventTraits;

const EventTraits *event_traits(EventKind kind);

/* From the columns of a recording's `events` table. */
EventKind event_kind_of(const char *name, const char *unit);

/* As in a recording and in JSON: "ns" or "events". */
const char *event_unit_name(EventKind kind);
