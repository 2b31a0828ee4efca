/* The recordings that a fleet holds. */
#pragma once

#include "client/fleet/schema.h"
#include "common/base/intern.h"
#include "common/recording/info.h"

/* All of it is valid only during the visit. */
typedef struct RosterEntry {
    uint64_t key, n_spans;
    uint16_t day;
    RecordingInfo info;
    Texts events, units;
    Cursor batches;
} RosterEntry;

typedef void RosterVisitor(const RosterEntry *entry, void *userdata);

typedef enum RosterOrder {
    ROSTER_BY_START,
    /* These two keep those of one group together, and in it those of the same events. */
    ROSTER_BY_GROUP,
    ROSTER_SHUFFLED,
} RosterOrder;

typedef struct RosterQuery {
    json_object *filter; /* as for profd's List, and "host" */
    const Texts *uuids;  /* unless NULL, these and no others */
    RosterOrder order;
    const char *grouping; /* see grouping.h */
} RosterQuery;

/* Visits each once, however often it was pushed. */
int roster_list(ClickHouse *server, const RosterQuery *query, RosterVisitor *visit, void *userdata,
                Error *error);

/* Appends the uuid of the one that NAME stands for: a uuid, an id or "last". */
int roster_resolve(ClickHouse *server, json_object *filter, const char *name, Texts *uuids,
                   Error *error);

/* Adds those of UUIDS that the fleet has to FOUND. */
int roster_find(ClickHouse *server, const Texts *uuids, Interner *found, Error *error);

bool is_uuid(const char *text);
