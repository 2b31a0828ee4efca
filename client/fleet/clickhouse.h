/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs SQL statements on a ClickHouse server, over HTTP. To prevent SQL injection, names and labels
 * are never pasted into a statement: they go in the rows, or through clickhouse_literal(). */
#pragma once

#include "client/fleet/http.h"
#include "client/fleet/settings.h"
#include "common/base/cursor.h"

#define DEFAULT_DATABASE "profd"

typedef struct FleetAddress {
    const char *url;
    const char *credentials; /* the path of a netrc file, or NULL */
} FleetAddress;

typedef struct ClickHouse {
    char *database; /* a plain identifier */
    int error_code; /* the server's error code for the last query; zero if it gave none */

    /* Private. */
    Http *http;
    const char *netrc; /* the path of the credentials, or NULL */
    ServerSettings settings;
} ClickHouse;

#define CODE_BAD_ARGUMENTS 36
#define CODE_UNKNOWN_TABLE 60
#define CODE_UNKNOWN_DATABASE 81
#define CODE_UNKNOWN_SETTING 115
#define CODE_READONLY 164
#define CODE_SETTING_CONSTRAINT_VIOLATION 452
#define CODE_QUERY_CACHE_USED_WITH_SYSTEM_TABLE 719

/* clickhouse_close() also accepts a zeroed ClickHouse. */
int clickhouse_open(const FleetAddress *address, ClickHouse *ret, Error *error);
void clickhouse_close(ClickHouse *server);

/* Reads one row of a result. If the cursor fails, the row is incomplete: the reader must have no
 * other effect, and is called again when more data has arrived. It returns -EBADMSG for an invalid
 * row. */
typedef int RowReader(Cursor *row, void *userdata);

typedef struct ClickHouseQuery {
    const char *sql;
    RowReader *read; /* NULL if the statement returns no rows */
    void *userdata;
    bool may_take_long; /* its work grows with the fleet, so it has no time limit */

    const Buffer *gzipped_rows; /* the data of an INSERT */

    /* Optional rows that are sent with the query, which sees them as the table `chosen`. */
    const Buffer *chosen;
    const char *chosen_columns;
} ClickHouseQuery;

/* Runs a query. -EAGAIN means that a retry might succeed; the failed attempt may still have taken
 * effect, in whole or in part.
 *
 * A query that we stop waiting for is killed on the server. So is one that is running when a signal
 * terminates this process. */
int clickhouse_run(ClickHouse *server, const ClickHouseQuery *query, Error *error);

/* Sets ERROR to say that the server's reply is malformed, and returns -EBADMSG. */
int clickhouse_malformed(Error *error);

/* Calls TRY again after each -EAGAIN, up to RETRIES times, with ever longer pauses. */
int clickhouse_retry(uint64_t retries, int (*try)(void *userdata, Error *error), void *userdata,
                     Error *error);

/* Returns an SQL expression for the string TEXT, in hexadecimal so that it needs no escaping. The
 * caller frees it. */
char *clickhouse_literal(const char *text);

bool clickhouse_is_identifier(const char *text);
