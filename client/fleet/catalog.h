/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looks up recordings in a fleet's `recordings` table. A fleet is a ClickHouse database to which
 * many hosts push their recordings. */
#pragma once

#include "client/fleet/schema.h"
#include "common/base/intern.h"
#include "common/recording/info.h"

/* One recording's row. Its contents are valid only during the visitor's call. */
typedef struct FleetCatalogEntry {
    uint64_t key, n_spans;
    uint16_t day;
    RecordingInfo info;
    Texts events, units;
    Cursor batches;
} FleetCatalogEntry;

typedef void FleetCatalogVisitor(const FleetCatalogEntry *entry, void *userdata);

typedef enum FleetCatalogOrder {
    FLEET_CATALOG_BY_START,
    /* These two orders keep the recordings of one group together, and within a group those with the
     * same events. Then BY_GROUP sorts by start time, and SHUFFLED by uuid. */
    FLEET_CATALOG_BY_GROUP,
    FLEET_CATALOG_SHUFFLED,
} FleetCatalogOrder;

typedef struct FleetCatalogQuery {
    json_object *filter; /* the parameters of profd's List method, plus "host" */
    const Texts *uuids;  /* if not NULL, selects these recordings, and `filter` is ignored */
    FleetCatalogOrder order;
    const char *grouping; /* see grouping.h */
} FleetCatalogQuery;

/* Visits each matching recording once, even if it was pushed several times. */
int fleet_catalog_list(ClickHouse *server, const FleetCatalogQuery *query,
                       FleetCatalogVisitor *visit, void *userdata, Error *error);

/* Appends to UUIDS the uuid of the recording that NAME stands for. NAME is a uuid, an id or
 * "last". */
int fleet_catalog_resolve(ClickHouse *server, json_object *filter, const char *name, Texts *uuids,
                          Error *error);

/* Adds to FOUND each of the UUIDS that the fleet already has. */
int fleet_catalog_find(ClickHouse *server, const Texts *uuids, Interner *found, Error *error);

bool is_uuid(const char *text);
