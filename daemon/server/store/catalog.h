/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* catalog.db: an index of the store's notes. */
#pragma once

#include "common/base/sql.h"
#include "common/base/vector.h"
#include "common/recording/info.h"

#define ANY_OWNER UINT64_MAX
/* Always-on slices are root's, but are filed and charged under this, which no user can have. */
#define ALWAYS_ON_UID ((uid_t)-1)

/* A zeroed member selects all, except for `owner`. */
typedef struct CatalogFilter {
    uint64_t owner;
    uint64_t after_id, last_id;
    uint64_t since_usec, until_usec; /* it ran at some time between them */
    bool running, skips_always_on;
    json_object *labels;
} CatalogFilter;

/* Migrates it, in a transaction that catalog_finish_opening() commits. */
int catalog_open(const char *path, sqlite3 **ret, Error *error);
int catalog_finish_opening(sqlite3 *catalog);

/* No id is given out twice. */
int catalog_next_id(sqlite3 *catalog, uint64_t *ret);

/* NOW is store_time(), as are the times that the searches for old recordings below take. */
int catalog_put(sqlite3 *catalog, const RecordingInfo *info, uint64_t now);
int catalog_remove(sqlite3 *catalog, uint64_t id);
/* -ENOENT: there is none. */
int catalog_get(sqlite3 *catalog, uint64_t id, RecordingInfo *ret);

/* Oldest first. The filter's labels must outlive the query. */
int catalog_select(sqlite3 *catalog, const CatalogFilter *filter, sqlite3_stmt **ret);
/* Sets the filter's `last_id`, if need be, so that a query looks at about N recordings at most. */
int catalog_narrow(sqlite3 *catalog, CatalogFilter *filter, uint64_t n);

/* Returns 1 with a recording, or 0 at the end. */
int catalog_next(sqlite3_stmt *query, RecordingInfo *ret);

typedef VECTOR(uint64_t) RecordingIds;

int catalog_all_ids(sqlite3 *catalog, RecordingIds *ids);

/* Appends the owner's newest recording, then up to LIMIT others that ran while it did. */
int catalog_newest(sqlite3 *catalog, uid_t owner, size_t limit, RecordingIds *ids);

static inline uid_t catalog_account_of(const RecordingInfo *info)
{
    return info->is_always_on ? ALWAYS_ON_UID : (uid_t)info->account;
}

/* What the account has in pinned recordings and those in HELD, a JSON array of ids. */
int catalog_kept_bytes(sqlite3 *catalog, uid_t account, const char *held, uint64_t *ret);

/* Each finds one that is finished and not pinned, or returns -ENOENT. The first leaves out those in
 * HELD, and the account's newest if that ended at SPARED_USEC or later. */
int catalog_oldest_removable(sqlite3 *catalog, uid_t account, const char *held,
                             uint64_t spared_usec, uint64_t *ret);
int catalog_first_expired(sqlite3 *catalog, const char *held, uint64_t usec, uint64_t *ret);

typedef struct Holding {
    uid_t account;
    uint64_t bytes;
    uint64_t pinned; /* of those bytes */
} Holding;

typedef VECTOR(Holding) Holdings;

/* Appends what each account has in finished recordings, always-on profiling aside. */
int catalog_holdings(sqlite3 *catalog, Holdings *holdings);

int catalog_usage(sqlite3 *catalog, uid_t owner, uint64_t *ret_count, uint64_t *ret_bytes);

/* store_time(), the time since boot and the wall clock, at one instant, in microseconds. */
typedef struct StoreClock {
    uint64_t time, since_boot, wall;
} StoreClock;

/* -ENOENT: none has been saved. */
int catalog_read_clock(sqlite3 *catalog, StoreClock *ret);
int catalog_save_clock(sqlite3 *catalog, StoreClock reading);

/* The store_time() at which the last recording ended, or zero. */
int catalog_latest_time(sqlite3 *catalog, uint64_t *ret);
