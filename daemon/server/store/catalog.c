/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/store/catalog.h"

#include <inttypes.h>

#include "common/base/clock.h"

#define APPLICATION_ID 0x50524643 /* "PRFC" */
#define FORMAT_VERSION 3
#define OLDEST_VERSION 2

/* A running recording's `ended`, so that ranges need no special case. */
#define STILL_RUNNING (INT64_C(1) << 62)

/* REPLACE fires the trigger for its deletion only with the last of these. */
static const char settings[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA recursive_triggers = ON";

/* A new catalog starts from the tables of version 2, and is then migrated like an old one. */
static const char base_schema[] =
    "CREATE TABLE recordings(id INTEGER PRIMARY KEY AUTOINCREMENT, owner INT, started INT,"
    " ended INT, bytes INT, info TEXT, account INT, pinned INT DEFAULT 0);"
    "CREATE INDEX by_owner ON recordings(owner);"
    "CREATE TABLE holdings(account INTEGER PRIMARY KEY, bytes INT);";

/* `started` and `ended` are on the wall clock, for filters. `opened` and `closed` are in
 * store_time(), for ages and order. */
static const char to_version_3[] =
    "ALTER TABLE recordings ADD opened INT; ALTER TABLE recordings ADD closed INT;"
    "CREATE TABLE clock(id INTEGER PRIMARY KEY, time INT, since_boot INT, wall INT);"
    "DROP INDEX IF EXISTS by_end; CREATE INDEX by_end ON recordings(owner, closed, bytes);"
    "DROP INDEX IF EXISTS by_account;"
    "CREATE INDEX by_account ON recordings(account, pinned, closed);"
    "DROP INDEX IF EXISTS by_age; CREATE INDEX by_age ON recordings(pinned, closed);"
    "ALTER TABLE holdings ADD pinned INT DEFAULT 0;"
    "UPDATE holdings SET pinned = (SELECT coalesce(sum(bytes), 0) FROM recordings"
    " WHERE account = holdings.account AND pinned = 1);"
    "DROP TRIGGER IF EXISTS added; CREATE TRIGGER added AFTER INSERT ON recordings BEGIN"
    " INSERT INTO holdings SELECT new.account, 0, 0"
    "  WHERE NOT EXISTS (SELECT * FROM holdings WHERE account = new.account);"
    " UPDATE holdings SET bytes = bytes + new.bytes, pinned = pinned + new.pinned * new.bytes"
    "  WHERE account = new.account; END;"
    "DROP TRIGGER IF EXISTS removed; CREATE TRIGGER removed AFTER DELETE ON recordings BEGIN"
    " UPDATE holdings SET bytes = bytes - old.bytes, pinned = pinned - old.pinned * old.bytes"
    "  WHERE account = old.account;"
    " DELETE FROM holdings WHERE account = old.account AND bytes = 0; END;";

/* VERSION is 0 for a new catalog. Leaves its transaction open. */
static int migrate(sqlite3 *db, int64_t version)
{
    int r = sql_exec(db, settings) ?: sql_exec(db, "BEGIN");
    if (r == 0 && version == 0)
        r = sql_exec(db, base_schema);
    if (r < 0 || version == FORMAT_VERSION)
        return r;

    return sql_exec(db, to_version_3)
               ?: sql_run_once(db,
                               "UPDATE recordings SET opened = min(started, ?1),"
                               " closed = iif(ended = ?2, ended, min(ended, ?1))",
                               SQL_VALUES(SQL_INT(realtime_usec()), SQL_INT(STILL_RUNNING)));
}

int catalog_open(const char *path, sqlite3 **ret, Error *error)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    int64_t application = 0, version = 0;

    int r = sql_errno(sqlite3_open(path, &db))
                ?: sql_integer(db, "PRAGMA application_id", &application)
                ?: sql_integer(db, "PRAGMA user_version", &version);
    if (r == 0 && application == APPLICATION_ID && version > FORMAT_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "%s has format version %" PRId64
                         ", newer than this program's %d; upgrade profd",
                         path, version, FORMAT_VERSION);

    bool is_new = application == 0 && version == 0;
    bool is_known = application == APPLICATION_ID && version >= OLDEST_VERSION;
    if (r == 0)
        r = is_new || is_known ? migrate(db, version) : -EBADMSG;
    if (r < 0)
        return error_set(error, r, "cannot use %s: %s%s", path,
                         sqlite3_errcode(db) ? sqlite3_errmsg(db)
                                             : "not a catalog of a known version",
                         r == -EBADMSG ? "; delete it, and profd rebuilds it" : "");

    *ret = TAKE_PTR(db);
    return 0;
}

int catalog_finish_opening(sqlite3 *catalog)
{
    _cleanup_free_ char *script =
        must_asprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                      APPLICATION_ID, FORMAT_VERSION);
    int64_t version;

    /* On a full disk, profd can start only if it writes nothing. */
    return sql_integer(catalog, "PRAGMA user_version", &version)
               ?: sql_exec(catalog, version == FORMAT_VERSION ? "COMMIT" : script);
}

int catalog_next_id(sqlite3 *catalog, uint64_t *ret)
{
    int64_t last;

    int r = sql_integer(catalog, "SELECT max(seq) FROM sqlite_sequence", &last);
    if (r == 0)
        *ret = (uint64_t)last + 1;
    return r;
}

int catalog_put(sqlite3 *catalog, const RecordingInfo *info, uint64_t now)
{
    _cleanup_json_ json_object *json = info_to_json(info);
    _cleanup_statement_ sqlite3_stmt *row = NULL;
    bool is_running = info->state == RECORDING_RUNNING;

    int r = sql_query(catalog, "SELECT opened, closed FROM recordings WHERE id = ?", &row,
                      SQL_VALUES(SQL_INT(info->id)))
                ?: sql_step(row);
    if (r < 0)
        return r;

    /* Of a recording that is first seen when it has ended, only the wall clock tells the age. */
    uint64_t opened = is_running ? now : MIN(info->started_usec, now), latest = now;
    if (r > 0) {
        opened = (uint64_t)sqlite3_column_int64(row, 0);
        latest = MIN(latest, (uint64_t)sqlite3_column_int64(row, 1));
    }
    sqlite3_reset(row);

    uint64_t length = info->ended_usec - MIN(info->ended_usec, info->started_usec);
    uint64_t ended = is_running ? STILL_RUNNING : info->ended_usec;
    uint64_t closed = is_running ? STILL_RUNNING : MIN(opened + length, latest);
    return sql_run_once(catalog, "REPLACE INTO recordings VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        SQL_VALUES(SQL_INT(info->id),
                                   SQL_INT(info->is_always_on ? ALWAYS_ON_UID : info->owner),
                                   SQL_INT(info->started_usec), SQL_INT(ended),
                                   SQL_INT(is_running ? 0 : info->bytes),
                                   SQL_TEXT(json_format(json)), SQL_INT(catalog_account_of(info)),
                                   SQL_INT(info->is_pinned), SQL_INT(opened), SQL_INT(closed)));
}

int catalog_remove(sqlite3 *catalog, uint64_t id)
{
    return sql_run_once(catalog, "DELETE FROM recordings WHERE id = ?", SQL_VALUES(SQL_INT(id)));
}

int catalog_next(sqlite3_stmt *query, RecordingInfo *ret)
{
    int r = sql_step(query);

    return r <= 0 ? r : info_parse(sql_column_text(query, 0), ret) ?: 1;
}

int catalog_get(sqlite3 *catalog, uint64_t id, RecordingInfo *ret)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_query(catalog, "SELECT info FROM recordings WHERE id = ?", &query,
                      SQL_VALUES(SQL_INT(id)))
                ?: catalog_next(query, ret);
    return r == 0 ? -ENOENT : MIN(r, 0);
}

static const char *owner_clause(const CatalogFilter *filter)
{
    return filter->owner == ANY_OWNER ? "WHERE" : "INDEXED BY by_owner WHERE owner = ?1 AND";
}

int catalog_select(sqlite3 *catalog, const CatalogFilter *filter, sqlite3_stmt **ret)
{
    _cleanup_free_ char *query =
        must_asprintf("SELECT info FROM recordings %s id > ?2 AND id <= ?7"
                      " AND ended >= ?3 AND started <= ?4 AND owner != ?6"
                      " AND NOT EXISTS (SELECT key, value FROM json_each(?5)"
                      "  EXCEPT SELECT key, value FROM json_each(info, '$.labels')) ORDER BY id",
                      owner_clause(filter));

    return sql_query(catalog, query, ret,
                     SQL_VALUES(SQL_INT(filter->owner), SQL_INT(filter->after_id),
                                SQL_INT(filter->running ? STILL_RUNNING
                                                        : MIN(filter->since_usec, STILL_RUNNING)),
                                SQL_INT(filter->until_usec ?: INT64_MAX),
                                SQL_TEXT(filter->labels ? json_format(filter->labels) : "{}"),
                                SQL_INT(filter->skips_always_on ? ALWAYS_ON_UID : ANY_OWNER),
                                SQL_INT(filter->last_id ?: INT64_MAX)));
}

int catalog_all_ids(sqlite3 *catalog, RecordingIds *ids)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_prepare(catalog, "SELECT id FROM recordings", &query);
    while (r >= 0 && (r = sql_step(query)) > 0)
        VECTOR_PUSH(ids, (uint64_t)sqlite3_column_int64(query, 0));
    return r;
}

int catalog_newest(sqlite3 *catalog, uid_t owner, size_t limit, RecordingIds *ids)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_query(catalog,
                      "SELECT other.id FROM"
                      " (SELECT id, opened FROM recordings WHERE owner = ?1"
                      "  ORDER BY id DESC LIMIT 1) AS newest, recordings AS other"
                      " WHERE other.owner = ?1 AND other.closed >= newest.opened"
                      " ORDER BY other.id DESC LIMIT ?2",
                      &query, SQL_VALUES(SQL_INT(owner), SQL_INT(limit + 1)));
    while (r >= 0 && (r = sql_step(query)) > 0)
        VECTOR_PUSH(ids, (uint64_t)sqlite3_column_int64(query, 0));
    return r;
}

static int select_number(sqlite3 *catalog, const char *text, uint64_t *ret, const SqlValue *values,
                         size_t n)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_query(catalog, text, &query, values, n) ?: sql_step(query);
    if (r > 0)
        *ret = (uint64_t)sqlite3_column_int64(query, 0);
    return r == 0 ? -ENOENT : MIN(r, 0);
}

int catalog_narrow(sqlite3 *catalog, CatalogFilter *filter, uint64_t n)
{
    _cleanup_free_ char *query = must_asprintf(
        "SELECT id FROM recordings %s id > ?2 ORDER BY id LIMIT 1 OFFSET ?3", owner_clause(filter));

    int r =
        select_number(catalog, query, &filter->last_id,
                      SQL_VALUES(SQL_INT(filter->owner), SQL_INT(filter->after_id), SQL_INT(n)));
    return r == -ENOENT ? 0 : r;
}

int catalog_read_clock(sqlite3 *catalog, StoreClock *ret)
{
    _cleanup_statement_ sqlite3_stmt *row = NULL;

    int r = sql_prepare(catalog, "SELECT time, since_boot, wall FROM clock", &row) ?: sql_step(row);
    if (r <= 0)
        return r ?: -ENOENT;

    *ret = (StoreClock){ (uint64_t)sqlite3_column_int64(row, 0),
                         (uint64_t)sqlite3_column_int64(row, 1),
                         (uint64_t)sqlite3_column_int64(row, 2) };
    return 0;
}

int catalog_save_clock(sqlite3 *catalog, StoreClock reading)
{
    return sql_run_once(
        catalog, "REPLACE INTO clock VALUES(1, ?, ?, ?)",
        SQL_VALUES(SQL_INT(reading.time), SQL_INT(reading.since_boot), SQL_INT(reading.wall)));
}

int catalog_latest_time(sqlite3 *catalog, uint64_t *ret)
{
    return select_number(catalog, "SELECT max(closed) FROM recordings WHERE closed < ?", ret,
                         SQL_VALUES(SQL_INT(STILL_RUNNING)));
}

int catalog_oldest_removable(sqlite3 *catalog, uid_t account, const char *held,
                             uint64_t spared_usec, uint64_t *ret)
{
    return select_number(
        catalog,
        "SELECT id FROM recordings WHERE account = ?1 AND pinned = 0 AND closed < ?2 AND"
        " id NOT IN (SELECT value FROM json_each(?4)) AND"
        " (closed < ?3 OR closed < (SELECT max(closed) FROM recordings"
        "  WHERE account = ?1 AND pinned = 0 AND closed < ?2)) ORDER BY closed LIMIT 1",
        ret,
        SQL_VALUES(SQL_INT(account), SQL_INT(STILL_RUNNING), SQL_INT(spared_usec), SQL_TEXT(held)));
}

int catalog_kept_bytes(sqlite3 *catalog, uid_t account, const char *held, uint64_t *ret)
{
    return select_number(catalog,
                         "SELECT sum(bytes) FROM recordings WHERE +account = ?1 AND id IN"
                         " (SELECT value FROM json_each(?2) UNION"
                         "  SELECT id FROM recordings WHERE account = ?1 AND pinned = 1)",
                         ret, SQL_VALUES(SQL_INT(account), SQL_TEXT(held)));
}

int catalog_first_expired(sqlite3 *catalog, const char *held, uint64_t usec, uint64_t *ret)
{
    return select_number(catalog,
                         "SELECT id FROM recordings WHERE pinned = 0 AND closed < ?1 AND"
                         " id NOT IN (SELECT value FROM json_each(?2)) ORDER BY closed LIMIT 1",
                         ret, SQL_VALUES(SQL_INT(usec), SQL_TEXT(held)));
}

int catalog_usages(sqlite3 *catalog, AccountUsages *usages)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_query(catalog, "SELECT account, bytes, pinned FROM holdings WHERE account != ?",
                      &query, SQL_VALUES(SQL_INT(ALWAYS_ON_UID)));
    while (r >= 0 && (r = sql_step(query)) > 0)
        VECTOR_PUSH(usages, { (uid_t)sqlite3_column_int64(query, 0),
                              (uint64_t)sqlite3_column_int64(query, 1),
                              (uint64_t)sqlite3_column_int64(query, 2) });
    return r;
}

int catalog_usage(sqlite3 *catalog, uid_t owner, uint64_t *ret_count, uint64_t *ret_bytes)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = sql_query(catalog, "SELECT count(*), sum(bytes) FROM recordings WHERE owner = ?",
                      &query, SQL_VALUES(SQL_INT(owner)))
                ?: sql_step(query);
    if (r < 0)
        return r;

    *ret_count = (uint64_t)sqlite3_column_int64(query, 0);
    *ret_bytes = (uint64_t)sqlite3_column_int64(query, 1);
    return 0;
}
