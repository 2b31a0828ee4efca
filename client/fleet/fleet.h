/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads recordings from a fleet: a ClickHouse database to which many hosts push. The server sums
 * the chosen recordings into a few parts. A part stands for the recordings of one group (see
 * grouping.h) that have the same events, and is read like a single recording. */
#pragma once

#include "client/analysis/detail.h"
#include "client/fleet/catalog.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

#define WHY_ROWS_ARE_MISSING "a replica is behind, or rows were lost or removed; see fleet.md"

typedef struct Part {
    char *info;  /* the merged RecordingInfo, as JSON, which takes a tenth of the memory */
    char *title; /* names its first recording: "42 of HOST" */
    uint64_t n_recordings, n_samples;
    Texts events, units;

    /* The result of the last fleet_fetch(). */
    IdVector binaries; /* positions in the Fleet's `binaries`, from 1 */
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
    Buffer chosen; /* the chosen rows as (batch, recording, part), in RowBinary */
    uint16_t first_day, last_day;
    uint64_t n_spans; /* how many rows the table `spans` should have for these recordings */
    bool is_for_diff;
    bool has_result;
    Detail detail;
    VECTOR(FleetBinary) binaries;
    Interner texts;
} Fleet;

int fleet_open(const FleetAddress *address, Fleet **ret, Error *error);
void fleet_free(Fleet *fleet);
DEFINE_CLEANUP(Fleet *, fleet_free)

/* Divides the recordings that match QUERY into parts. Recordings that are pushed later are not
 * included. With FLEET_CATALOG_SHUFFLED, each of the first few recordings is a part of its own, so
 * that `diff` can see how much they vary. */
int fleet_choose(Fleet *fleet, const FleetCatalogQuery *query, Error *error);

/* Has the server sum the samples of each part, unless the last result already has this DETAIL. */
int fleet_fetch(Fleet *fleet, Detail detail, Error *error);

/* Private: runs "SELECT COLUMNS FROM TABLE" over the rows of the chosen recordings, which gain the
 * column `part`. REST is SQL that is appended to the WHERE condition. */
int fleet_query(Fleet *fleet, const char *columns, const char *table, const char *rest,
                RowReader *read, void *userdata, Error *error);
void fleet_drop_result(Fleet *fleet);
