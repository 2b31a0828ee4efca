/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events of a perf.data as a recording has them. On a hybrid processor perf opens an event once
 * for each kind of core, and those parts become one event again. */
#pragma once

#include "client/formats/perf-data/header.h"

typedef struct JoinedEvent {
    char *name;
    size_t first_part; /* an index in the facts' events */
    uint32_t number;   /* in the recording; zero until its user assigns one */

    /* Private. */
    char *key; /* the same for all parts; NULL if the event can have no others */
    Texts pmus;
} JoinedEvent;

/* A zeroed one is empty. */
typedef struct JoinedEvents {
    VECTOR(JoinedEvent) events;
    IdVector ids; /* for each of the facts' events, counting from 1; zero for perf's dummy */
} JoinedEvents;

/* Takes the events that FACTS have gained since the last call. */
void joined_events_update(JoinedEvents *joined, const PerfFacts *facts);
void joined_events_done(JoinedEvents *joined);

/* By an index in the facts' events. NULL for perf's dummy. */
static inline JoinedEvent *joined_event_of(const JoinedEvents *joined, size_t part)
{
    uint32_t id = joined->ids.items[part];

    return id ? &joined->events.items[id - 1] : NULL;
}
