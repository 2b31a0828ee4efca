/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The recordings that a fleet holds. */
#pragma once

#include "client/fleet/schema.h"
#include "common/base/intern.h"
#include "common/recording/info.h"

/* All of it is valid only during the visit. */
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
    /* These two keep those of one group together, and in it those of the same events. */
    FLEET_CATALOG_BY_GROUP,
    FLEET_CATALOG_SHUFFLED,
} FleetCatalogOrder;

typedef struct FleetCatalogQuery {
    json_object *filter; /* as for profd's List, and "host" */
    const Texts *uuids;  /* unless NULL, these and no others */
    FleetCatalogOrder order;
    const char *grouping; /* see grouping.h */
} FleetCatalogQuery;

/* Visits each once, however often it was pushed. */
int fleet_catalog_list(ClickHouse *server, const FleetCatalogQuery *query,
                       FleetCatalogVisitor *visit, void *userdata, Error *error);

/* Appends the uuid of the one that NAME stands for: a uuid, an id or "last". */
int fleet_catalog_resolve(ClickHouse *server, json_object *filter, const char *name, Texts *uuids,
                          Error *error);

/* Adds those of UUIDS that the fleet has to FOUND. */
int fleet_catalog_find(ClickHouse *server, const Texts *uuids, Interner *found, Error *error);

bool is_uuid(const char *text);
