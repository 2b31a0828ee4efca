/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/sql.h"

int sql_errno(int result)
{
    switch (result & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return -EBUSY;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return -EIO;
    case SQLITE_PERM:
    case SQLITE_READONLY:
        return -EACCES;
    default:
        return -EBADMSG;
    }
}

int sql_exec(sqlite3 *db, const char *script)
{
    return sql_errno(sqlite3_exec(db, script, NULL, NULL, NULL));
}

int sql_prepare(sqlite3 *db, const char *query, sqlite3_stmt **ret)
{
    return sql_errno(sqlite3_prepare_v2(db, query, -1, ret, NULL));
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->data, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

int sql_bind(sqlite3_stmt *statement, const SqlValue *values, size_t n)
{
    int r = 0;

    for (size_t i = 0; i < n && r == 0; i++)
        r = sql_errno(bind_value(statement, (int)i + 1, &values[i]));
    return r;
}

int sql_query(sqlite3 *db, const char *query, sqlite3_stmt **ret, const SqlValue *values, size_t n)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;

    int r = sql_prepare(db, query, &statement) ?: sql_bind(statement, values, n);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(statement);
    return 0;
}

int sql_step(sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);

    return result == SQLITE_ROW ? 1 : sql_errno(result);
}

int sql_run(sqlite3_stmt *statement, const SqlValue *values, size_t n)
{
    int r = sql_bind(statement, values, n) ?: sql_step(statement);

    sqlite3_reset(statement);
    return MIN(r, 0);
}

int sql_run_once(sqlite3 *db, const char *query, const SqlValue *values, size_t n)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;

    return sql_prepare(db, query, &statement) ?: sql_run(statement, values, n);
}

int sql_integer(sqlite3 *db, const char *query, int64_t *ret)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;

    int r = sql_prepare(db, query, &statement) ?: sql_step(statement);
    if (r <= 0)
        return r ?: -ENODATA;

    *ret = sqlite3_column_int64(statement, 0);
    return 0;
}

const char *sql_column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column) ?: "";
}

bool sql_has_table(sqlite3 *db, const char *name)
{
    return sqlite3_table_column_metadata(db, "main", name, NULL, NULL, NULL, NULL, NULL, NULL) ==
           SQLITE_OK;
}
