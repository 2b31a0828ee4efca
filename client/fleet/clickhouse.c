/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/clickhouse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client/util/format.h"
#include "common/base/log.h"

#define ROW_BYTES_MAX (16 * MIB)
#define COMPLAINT_BYTES_MAX 700
#define IDENTIFIER_BYTES_MAX 64

#define SILENCE_SECONDS 120
#define KILL_SILENCE_SECONDS 10

#define FIRST_PAUSE_USEC 500000
#define PAUSE_USEC_MAX 60000000

/* The server can give status 500 for any of these, though another try would not help. The first are
 * a wrong user, a wrong or missing password, and a failed login. The others are a syntax error, a
 * setting that is refused, a wrong address, and no access. */
static const int login_codes[] = { 192, 193, 194, 516 };
static const int lasting_codes[] = { 62,  CODE_READONLY, CODE_SETTING_CONSTRAINT_VIOLATION,
                                     195, 291,           497 };

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static volatile sig_atomic_t caught_signal;

bool clickhouse_is_identifier(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return length > 0 && length <= IDENTIFIER_BYTES_MAX && !text[length];
}

int clickhouse_open(const FleetAddress *address, ClickHouse *ret, Error *error)
{
    _cleanup_free_ char *query = NULL;

    int r = http_open(address->url, address->credentials, &ret->http, &query, error);
    if (r < 0)
        return r;

    const char *name = query && *query ? startswith(query, "database=") : DEFAULT_DATABASE;
    if (!name || !clickhouse_is_identifier(name))
        return error_set(
            error, -EINVAL,
            "--fleet: the URL can end only in ?database=NAME, of letters, digits and _");
    ret->database = must_strdup(name);
    ret->netrc = address->credentials;
    return 0;
}

void clickhouse_close(ClickHouse *server)
{
    if (server->http)
        http_close(TAKE_PTR(server->http));
    free(TAKE_PTR(server->database));
    server_settings_done(&server->settings);
}

typedef struct Reply {
    const ClickHouseQuery *query;
    Buffer input; /* the start of a row, or of a complaint */
} Reply;

static int receive(long status, const void *data, size_t size, void *userdata)
{
    Reply *reply = userdata;
    Buffer *input = &reply->input;

    if (status != 200 || !reply->query->read) {
        buffer_append(input, data, MIN(size, COMPLAINT_BYTES_MAX - input->n));
        return 0;
    }

    buffer_append(input, data, size);
    Cursor rest = cursor_make(input->items, input->n);
    for (Cursor row = rest; rest.left > 0; rest = row) {
        int r = reply->query->read(&row, reply->query->userdata);
        if (row.failed)
            break;
        if (r < 0)
            return r;
    }
    if (rest.left > 0)
        memmove(input->items, rest.at, rest.left);
    input->n = rest.left;
    return input->n > ROW_BYTES_MAX ? -EBADMSG : 0;
}

static void join_lines(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++)
        if (!isspace((unsigned char)*at))
            *out++ = *at;
        else if (at[1] && !isspace((unsigned char)at[1]))
            *out++ = ' ';
    *out = '\0';
}

static bool is_login_refused(const ClickHouse *server, int status)
{
    ARRAY_FOREACH(code, login_codes)
        if (server->error_code == *code)
            return true;
    return server->error_code == 0 && (status == 401 || status == 403);
}

static bool may_pass(const ClickHouse *server, int status)
{
    ARRAY_FOREACH(code, lasting_codes)
        if (server->error_code == *code)
            return false;
    return !is_login_refused(server, status) && (status >= 500 || status == 408 || status == 429);
}

/* Returns what to add to the server's complaint TEXT. The caller frees it. */
static char *advise(const ClickHouse *server, int status, const char *text)
{
    if (is_login_refused(server, status) && server->netrc)
        return must_asprintf("; check %s: a password needs double quotes if it has a space or "
                             "starts with #, and a default entry must come last",
                             server->netrc);
    if (is_login_refused(server, status))
        return must_strdup("; check --credentials, or $PROFD_FLEET_USER and $PROFD_FLEET_PASSWORD");

    if (server->error_code == CODE_READONLY ||
        server->error_code == CODE_SETTING_CONSTRAINT_VIOLATION)
        VECTOR_FOREACH(change, &server->settings.for_all)
            if (memmem(text, strlen(text), *change, strcspn(*change, "=")))
                return must_asprintf("; results could be wrong without %s, so put that in the "
                                     "account's profile",
                                     *change);
    return must_strdup("");
}

static int report_server_error(ClickHouse *server, int status, Buffer *body, Error *error)
{
    buffer_append_string(body, "");

    char *text = (char *)body->items;
    const char *code = startswith(text, "Code: ");

    server->error_code = code ? (int)strtol(code, NULL, 10) : 0;
    join_lines(text);

    _cleanup_free_ char *advice = advise(server, status, text);
    return error_set(error, may_pass(server, status) ? -EAGAIN : -EREMOTEIO,
                     "the fleet answered (HTTP %d): %s%s", status, *text ? text : "nothing more",
                     advice);
}

int clickhouse_malformed(Error *error)
{
    return error_set(
        error, -EBADMSG,
        "the fleet's answer is malformed; the URL must be that of ClickHouse's HTTP port");
}

/* Sends REQUEST, and hands the rows of its reply to QUERY. */
static int exchange(ClickHouse *server, const ClickHouseQuery *query, HttpRequest *request,
                    Error *error)
{
    Reply reply = { .query = query };

    request->receive = receive;
    request->userdata = &reply;
    server->error_code = 0;

    int r = http_post(server->http, request, error);
    if (r == -EBADMSG || (r == 200 && reply.input.n > 0))
        r = clickhouse_malformed(error);
    else if (r >= 0)
        r = r == 200 ? 0 : report_server_error(server, r, &reply.input, error);
    vector_free(&reply.input);
    return r;
}

/* The server goes on with a query when its connection closes. Any account may kill its own. */
static void kill_query(ClickHouse *server, const char *id)
{
    _cleanup_free_ char *sql =
        must_asprintf("KILL QUERY WHERE query_id = '%s' ASYNC FORMAT Null", id);
    HttpRequest request = {
        .parameters = (const char *[]){ NULL },
        .body = sql,
        .size = strlen(sql),
        .silence_seconds = KILL_SILENCE_SECONDS,
    };
    Error error;

    if (exchange(server, &(ClickHouseQuery){ .sql = sql }, &request, &error) < 0)
        log_warning("cannot kill the query %s, which may still be running: %s", id, error.message);
    server->error_code = 0;
}

static void catch_signal(int number)
{
    caught_signal = number;
}

/* Catches those of the signals that would end the process. A second one still ends it at once. */
static void defer_ending_signals(sigset_t *ret)
{
    struct sigaction old, deferring = { .sa_handler = catch_signal, .sa_flags = SA_RESETHAND };

    sigemptyset(ret);
    ARRAY_FOREACH(number, ending_signals)
        if (sigaction(*number, NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
            sigaction(*number, &deferring, NULL);
            sigaddset(ret, *number);
        }
}

static void act_on_ending_signals(const sigset_t *deferred)
{
    ARRAY_FOREACH(number, ending_signals)
        if (sigismember(deferred, *number))
            signal(*number, SIG_DFL);
    if (caught_signal)
        raise(caught_signal);
}

static void add_copies(const Texts *texts, Texts *out)
{
    VECTOR_FOREACH(text, texts)
        VECTOR_PUSH(out, must_strdup(*text));
}

/* Lists the parameters of the URL, up to a NULL. If the body is rows, SQL is one of them. */
static void list_parameters(const ClickHouse *server, const ClickHouseQuery *query, const char *sql,
                            const char *id, Texts *out)
{
    /* With this, an error always comes with its status, and not in the middle of the rows. */
    VECTOR_PUSH(out, must_strdup("wait_end_of_query=1"));
    VECTOR_PUSH(out, must_asprintf("query_id=%s", id));

    if (query->gzipped_rows || query->chosen)
        VECTOR_PUSH(out, must_asprintf("query=%s", sql));
    if (query->chosen) {
        VECTOR_PUSH(out, must_asprintf("chosen_structure=%s", query->chosen_columns));
        VECTOR_PUSH(out, must_strdup("chosen_format=RowBinary"));
    }

    add_copies(&server->settings.for_all, out);
    if (query->gzipped_rows)
        add_copies(&server->settings.for_inserts, out);
    if (query->read)
        add_copies(&server->settings.for_selects, out);
    VECTOR_PUSH(out, NULL);
}

static int run_query(ClickHouse *server, const ClickHouseQuery *query, Error *error)
{
    const Buffer *rows = query->gzipped_rows ?: query->chosen;
    _cleanup_free_ char *sql =
        must_asprintf("%s%s", query->sql, rows || query->read ? " FORMAT RowBinary" : "");
    _cleanup_(texts_free) Texts parameters = {};
    sigset_t deferred;
    uint64_t random;

    arc4random_buf(&random, sizeof random);
    _cleanup_free_ char *id = must_asprintf("profctl-%016" PRIx64, random);
    list_parameters(server, query, sql, id, &parameters);

    HttpRequest request = {
        .parameters = (const char *const *)parameters.items,
        .body = rows ? (const void *)rows->items : sql,
        .size = rows ? rows->n : strlen(sql),
        .is_gzipped = query->gzipped_rows,
        .file_name = query->chosen ? "chosen" : NULL,
        .silence_seconds = query->may_take_long ? 0 : SILENCE_SECONDS,
        .interrupted = &caught_signal,
    };

    defer_ending_signals(&deferred);
    int r = exchange(server, query, &request, error);

    /* A failure that has no code from the server is the connection's, or a proxy's. */
    if (request.was_sent && (r == -EINTR || (r == -EAGAIN && server->error_code == 0)))
        kill_query(server, id);
    act_on_ending_signals(&deferred);
    return r;
}

static int read_settings(ClickHouse *server, Error *error)
{
    ServerSettings *settings = &server->settings;
    _cleanup_free_ char *sql = server_settings_query();
    const ClickHouseQuery query = { sql, server_settings_read, .userdata = settings };

    /* Two settings spoil this query itself, which shows that the server has them. */
    int r = run_query(server, &query, error);
    if (server->error_code == CODE_QUERY_CACHE_USED_WITH_SYSTEM_TABLE) {
        VECTOR_PUSH(&settings->for_all, must_strdup("use_query_cache=0"));
        r = run_query(server, &query, error);
    }
    if (r == 0 && !settings->is_known) {
        VECTOR_PUSH(&settings->for_all, must_strdup("offset=0"));
        r = run_query(server, &query, error);
    }
    return r == 0 && !settings->is_known ? clickhouse_malformed(error) : r;
}

int clickhouse_run(ClickHouse *server, const ClickHouseQuery *query, Error *error)
{
    int r = server->settings.is_known ? 0 : read_settings(server, error);

    return r < 0 ? r : run_query(server, query, error);
}

int clickhouse_retry(uint64_t retries, int (*try)(void *userdata, Error *error), void *userdata,
                     Error *error)
{
    for (uint32_t usec = FIRST_PAUSE_USEC;; usec = MIN(2 * usec, PAUSE_USEC_MAX)) {
        int r = try(userdata, error);
        if (r != -EAGAIN || retries-- == 0)
            return r;

        /* Or all hosts would come back at once. */
        uint32_t pause = usec + arc4random_uniform(usec / 2);
        log_warning("%s; trying again in %s", error->message, format_duration(pause).text);
        usleep(pause);
    }
}

char *clickhouse_literal(const char *text)
{
    char *literal = must_calloc(2 * strlen(text) + sizeof "unhex('')", 1);
    char *out = stpcpy(literal, "unhex('");

    for (; *text; text++)
        out += sprintf(out, "%02x", (unsigned char)*text);
    stpcpy(out, "')");
    return literal;
}
