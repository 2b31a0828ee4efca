/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Maps the events of a perf.data to those of a recording. On a hybrid processor perf opens an event
 * once for each kind of core. Each of those is a part, and the parts are joined into one event
 * again. */
#pragma once

#include "client/formats/perf-data/header.h"

typedef struct JoinedEvent {
    char *name;
    size_t first_part; /* an index in PerfMetadata.events */
    uint32_t number;   /* its id in the recording; zero until the caller assigns one */

    /* Private. */
    char *key; /* equal for all its parts; NULL if the event cannot have several */
    Texts pmus;
} JoinedEvent;

/* A zeroed JoinedEvents is empty. */
typedef struct JoinedEvents {
    VECTOR(JoinedEvent) events;
    IdVector ids; /* by part: its position in `events`, from 1; zero for perf's dummy event */
} JoinedEvents;

/* Adds the events that have appeared in METADATA since the last call. */
void joined_events_update(JoinedEvents *joined, const PerfMetadata *metadata);
void joined_events_done(JoinedEvents *joined);

/* PART is an index in PerfMetadata.events. Returns NULL for perf's dummy event. */
static inline JoinedEvent *joined_event_of(const JoinedEvents *joined, size_t part)
{
    uint32_t id = joined->ids.items[part];

    return id ? &joined->events.items[id - 1] : NULL;
}
