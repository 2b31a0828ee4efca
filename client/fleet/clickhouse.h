/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Statements for a ClickHouse server. No name or label is ever part of their syntax: it goes in the
 * rows, or through clickhouse_literal(). */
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
    int error_code; /* the server's, of the last query; zero if it gave none */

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

/* A zeroed one can be closed. */
int clickhouse_open(const FleetAddress *address, ClickHouse *ret, Error *error);
void clickhouse_close(ClickHouse *server);

/* Reads one row. If that fails the cursor, it must do nothing else, and is called again when more
 * has come. It returns -EBADMSG for a row that makes no sense. */
typedef int RowReader(Cursor *row, void *userdata);

typedef struct ClickHouseQuery {
    const char *sql;
    RowReader *read; /* NULL if it has no answer */
    void *userdata;
    bool may_take_long; /* its work grows with the fleet, so it has no time limit */

    const Buffer *gzipped_rows; /* of an INSERT */

    /* Rows that it knows as the table `chosen`. */
    const Buffer *chosen;
    const char *chosen_columns;
} ClickHouseQuery;

/* -EAGAIN: another try might succeed. This one may have taken effect, too, or a part of it.
 *
 * A query that we stop waiting for is killed on the server. So is one that runs when a signal
 * comes to end this process. */
int clickhouse_run(ClickHouse *server, const ClickHouseQuery *query, Error *error);

/* Returns -EBADMSG. */
int clickhouse_malformed(Error *error);

/* Calls TRY again after each -EAGAIN, up to RETRIES times, with ever longer pauses. */
int clickhouse_retry(uint64_t retries, int (*try)(void *userdata, Error *error), void *userdata,
                     Error *error);

/* An expression for TEXT that has only hexadecimal digits of it. The caller frees it. */
char *clickhouse_literal(const char *text);

bool clickhouse_is_identifier(const char *text);
