/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Some of a fleet's recordings, summed up by the server into a few parts. Each part stands for the
 * recordings of one group that have the same events. */
#pragma once

#include "client/analysis/detail.h"
#include "client/fleet/catalog.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

#define WHY_ROWS_ARE_MISSING "a replica is behind, or rows were lost or removed; see fleet.md"

typedef struct Part {
    char *info;  /* merged; as JSON, which takes a tenth of the room */
    char *title; /* "42 of HOST", its first recording */
    uint64_t n_recordings, n_samples;
    Texts events, units;

    /* Of the last answer. */
    IdVector binaries; /* numbers among the fleet's */
    VECTOR(ProcessRow) processes;
    VECTOR(ThreadRow) threads;
    VECTOR(Segment) segments;
} Part;

typedef struct FleetBinary {
    BinaryRow row;
    VECTOR(ProgramHeaderRow) segments;
} FleetBinary;

typedef struct Fleet {
    ClickHouse server;
    VECTOR(Part) parts;
    uint64_t n_counting; /* recordings that were left out as they have only counts */

    /* Private. */
    Buffer chosen; /* batch, recording and part, in RowBinary */
    uint16_t first_day, last_day;
    uint64_t n_spans; /* rows that there should be */
    bool is_for_diff;
    bool has_result;
    Detail detail;
    VECTOR(FleetBinary) binaries;
    Interner texts;
} Fleet;

int fleet_open(const FleetAddress *address, Fleet **ret, Error *error);
void fleet_free(Fleet *fleet);
DEFINE_CLEANUP(Fleet *, fleet_free)

/* Makes the parts. What is pushed later is not in them. With FLEET_CATALOG_SHUFFLED, the first few
 * recordings are each a part, which shows how much they vary. */
int fleet_choose(Fleet *fleet, const FleetCatalogQuery *query, Error *error);

/* Has the server sum them up, unless the last answer had this detail. */
int fleet_fetch(Fleet *fleet, Detail detail, Error *error);

/* Private: runs "SELECT COLUMNS FROM TABLE" over the chosen rows, which have the column `part`.
 * REST follows a WHERE condition. */
int fleet_query(Fleet *fleet, const char *columns, const char *table, const char *rest,
                RowReader *read, void *userdata, Error *error);
void fleet_drop_result(Fleet *fleet);
