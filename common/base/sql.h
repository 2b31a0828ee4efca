/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Short forms of SQLite's calls, with errno codes. */
#pragma once

#include <sqlite3.h>

#include "common/base/macro.h"

DEFINE_CLEANUP(sqlite3 *, sqlite3_close_v2)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
#define _cleanup_statement_ _cleanup_(sqlite3_finalizep)

/* Maps an SQLite result code to a negative errno, or to zero if it is not a failure. */
int sql_errno(int result);

int sql_exec(sqlite3 *db, const char *script);
int sql_prepare(sqlite3 *db, const char *query, sqlite3_stmt **ret);

typedef struct SqlValue {
    int type; /* SQLITE_INTEGER and so on */
    int64_t integer;
    const void *data;
    size_t size;
} SqlValue;

#define SQL_NULL ((SqlValue){ .type = SQLITE_NULL })
#define SQL_INT(value) ((SqlValue){ .type = SQLITE_INTEGER, .integer = (int64_t)(value) })
#define SQL_INT_OR_NULL(value) sql_int_or_null((int64_t)(value))
/* A NULL pointer becomes SQL's NULL. */
#define SQL_TEXT(text) ((SqlValue){ .type = SQLITE_TEXT, .data = (text) })
#define SQL_BLOB(bytes, length)                                                                    \
    ((SqlValue){ .type = SQLITE_BLOB, .data = (bytes), .size = (length) })

#define SQL_VALUES(...)                                                                            \
    (const SqlValue[]){ __VA_ARGS__ }, sizeof((SqlValue[]){ __VA_ARGS__ }) / sizeof(SqlValue)

static inline SqlValue sql_int_or_null(int64_t value)
{
    return value ? SQL_INT(value) : SQL_NULL;
}

/* Binds VALUES to the statement. Texts and blobs are not copied, so they must stay valid while it
 * runs. */
int sql_bind(sqlite3_stmt *statement, const SqlValue *values, size_t n);
/* Prepares QUERY and binds VALUES to it. */
int sql_query(sqlite3 *db, const char *query, sqlite3_stmt **ret, const SqlValue *values, size_t n);

/* Returns 1 for a row and 0 at the end. */
int sql_step(sqlite3_stmt *statement);

/* Runs a statement that returns no rows, and leaves it ready for another run. */
int sql_run(sqlite3_stmt *statement, const SqlValue *values, size_t n);
int sql_run_once(sqlite3 *db, const char *query, const SqlValue *values, size_t n);

/* Runs QUERY, and gives the first column of its first row. */
int sql_integer(sqlite3 *db, const char *query, int64_t *ret);

bool sql_has_table(sqlite3 *db, const char *name);

/* Returns "" if the column is NULL. */
const char *sql_column_text(sqlite3_stmt *statement, int column);
