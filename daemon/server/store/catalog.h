/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The catalog, catalog.db: an SQLite index of the store's metadata files, one for each recording
 * (see store.h). */
#pragma once

#include "common/base/sql.h"
#include "common/base/vector.h"
#include "common/recording/info.h"

#define ANY_OWNER UINT64_MAX
/* The recordings of always-on profiling are root's, but are filed and charged under this uid, which
 * no user can have. */
#define ALWAYS_ON_UID ((uid_t)-1)

/* A member that is zero matches all recordings, except for `owner`, where ANY_OWNER does. */
typedef struct CatalogFilter {
    uint64_t owner;
    uint64_t after_id, last_id;
    uint64_t since_usec, until_usec; /* the recording ran at some time between the two */
    bool running, skips_always_on;
    json_object *labels;
} CatalogFilter;

/* Opens the catalog and migrates it to the current version, in a transaction that
 * catalog_finish_opening() commits. */
int catalog_open(const char *path, sqlite3 **ret, Error *error);
int catalog_finish_opening(sqlite3 *catalog);

/* Finds the id for a new recording. No id is given out twice. */
int catalog_next_id(sqlite3 *catalog, uint64_t *ret);

/* Adds or replaces a recording. NOW is in store_time(), as are the times that
 * catalog_oldest_removable() and catalog_first_expired() take. */
int catalog_put(sqlite3 *catalog, const RecordingInfo *info, uint64_t now);
int catalog_remove(sqlite3 *catalog, uint64_t id);
/* Returns -ENOENT if there is no such recording. */
int catalog_get(sqlite3 *catalog, uint64_t id, RecordingInfo *ret);

/* Starts a query for the recordings that match FILTER, oldest first. The filter's labels must
 * outlive the query. */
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

/* Adds up the bytes of the account's recordings that are pinned or in HELD, a JSON array of ids. */
int catalog_kept_bytes(sqlite3 *catalog, uid_t account, const char *held, uint64_t *ret);

/* Each of these two finds a recording that is finished, not pinned and not in HELD, or returns
 * -ENOENT. The first also leaves out the account's newest recording if that ended at SPARED_USEC or
 * later. */
int catalog_oldest_removable(sqlite3 *catalog, uid_t account, const char *held,
                             uint64_t spared_usec, uint64_t *ret);
int catalog_first_expired(sqlite3 *catalog, const char *held, uint64_t usec, uint64_t *ret);

typedef struct AccountUsage {
    uid_t account;
    uint64_t bytes;
    uint64_t pinned; /* how many of `bytes` are in pinned recordings */
} AccountUsage;

typedef VECTOR(AccountUsage) AccountUsages;

/* Appends what each account has in finished recordings, always-on profiling aside. */
int catalog_usages(sqlite3 *catalog, AccountUsages *usages);

int catalog_usage(sqlite3 *catalog, uid_t owner, uint64_t *ret_count, uint64_t *ret_bytes);

/* store_time(), the time since boot and the wall clock, at one instant, in microseconds. */
typedef struct StoreClock {
    uint64_t time, since_boot, wall;
} StoreClock;

/* Returns -ENOENT if no clock reading has been saved. */
int catalog_read_clock(sqlite3 *catalog, StoreClock *ret);
int catalog_save_clock(sqlite3 *catalog, StoreClock reading);

/* Gives the store_time() at which the last recording ended, or zero. */
int catalog_latest_time(sqlite3 *catalog, uint64_t *ret);
