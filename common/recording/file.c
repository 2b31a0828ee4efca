/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/file.h"

#include <stdio.h>

#include "common/recording/checksum.h"

#define VFS_NAME "relative"
#define BUSY_TIMEOUT_MSEC 20000

/* The default walks up from the current directory, which a recorder may not do. */
static int keep_pathname(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
    return snprintf(out, size, "%s", name) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int register_vfs(void)
{
    static sqlite3_vfs vfs;

    if (vfs.zName)
        return 0;
    vfs = *MUST(sqlite3_vfs_find(NULL));
    vfs.zName = VFS_NAME;
    vfs.xFullPathname = keep_pathname;
    return sql_errno(sqlite3_vfs_register(&vfs, false));
}

int recording_file_open(const char *path, bool create, sqlite3 **ret)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);

    /* "./" keeps SQLite from reading a name as a URI. */
    _cleanup_free_ char *name = must_asprintf("%s%s", *path == '/' ? "" : "./", path);
    int r = register_vfs() ?: sql_errno(sqlite3_open_v2(name, &db, flags, VFS_NAME));
    if (r < 0)
        return r;

    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MSEC);
    r = sql_exec(db, "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY");
    if (r < 0)
        return r;

    *ret = TAKE_PTR(db);
    return 0;
}

int recording_file_get_info(sqlite3 *db, RecordingInfo *ret)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;

    int r = sql_prepare(db, "SELECT json FROM info", &statement) ?: sql_step(statement);
    if (r <= 0)
        return r ?: -EBADMSG;
    return info_parse(sql_column_text(statement, 0), ret);
}

int recording_file_put_info(sqlite3 *db, const RecordingInfo *info)
{
    _cleanup_json_ json_object *json = info_to_json(info);

    int r =
        sql_run_once(db, "REPLACE INTO info VALUES(1, ?)", SQL_VALUES(SQL_TEXT(json_format(json))));
    if (r < 0 || info->state == RECORDING_RUNNING)
        return r;
    return checksums_write(db);
}

int recording_file_seal(sqlite3 *db)
{
    int r;

    /* This statement does not wait for a snapshot in progress by itself. Once the log is
     * checkpointed, it changes a few bytes of the header, which need no journal. */
    for (int waited = 0;
         (r = sql_exec(db, "PRAGMA journal_mode = OFF")) == -EBUSY && waited < BUSY_TIMEOUT_MSEC;)
        waited += sqlite3_sleep(10);
    return r ?: sql_exec(db, "PRAGMA journal_mode = DELETE");
}

static int extend_elapsed_time(sqlite3 *db, uint64_t usec)
{
    _cleanup_(info_done) RecordingInfo info = {};

    int r = recording_file_get_info(db, &info);
    if (r < 0 || info.state != RECORDING_RUNNING || info.elapsed_usec >= usec)
        return r;

    info.elapsed_usec = usec;
    return recording_file_put_info(db, &info);
}

int recording_file_snapshot(sqlite3 *db, const char *path, uint64_t elapsed_usec)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *copy = NULL;

    int r = sql_run_once(db, "VACUUM INTO ?", SQL_VALUES(SQL_TEXT(path)))
                ?: recording_file_open(path, false, &copy);
    if (r < 0)
        return r;

    /* The copy is of no use after a crash, so it needs no journal. */
    r = sql_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    if (r < 0)
        return r;
    r = extend_elapsed_time(copy, elapsed_usec);
    if (r < 0)
        return r;
    r = checksums_write(copy);
    if (r < 0)
        return r;
    return sql_exec(copy, "COMMIT");
}
