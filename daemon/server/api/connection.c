/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/api/connection.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>

#include "common/base/bounds.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/varlink/protocol.h"

/* The next step comes from the loop, so no method sees its connection freed under it. Reading a
 * call is urgent, as it may be one that a build waits for. */
static void schedule(Connection *connection)
{
    bool has_work_left = connection->resume && !connection->waiter.is_waiting;

    scheduler_add(&connection->server->scheduler, &connection->turn, connection->account->turns,
                  has_work_left ? PRIORITY_NORMAL : PRIORITY_URGENT);
}

void connection_yield(Connection *connection, Resume *resume)
{
    connection->resume = resume;
    schedule(connection);
}

static void send_message(Connection *connection, const char *error, json_object *parameters,
                         bool continues)
{
    _cleanup_json_ json_object *message = json_new_object();

    if (error)
        json_set_text(message, "error", error);
    json_set(message, "parameters", parameters);
    if (continues)
        json_set_boolean(message, "continues", true);

    const char *text = json_format(message);
    if (!connection->call.oneway && bufferevent_write(connection->io, text, strlen(text) + 1) < 0)
        out_of_memory();
    if (!continues)
        varlink_call_done(&connection->call);
    schedule(connection);
}

void connection_reply(Connection *connection, json_object *parameters)
{
    send_message(connection, NULL, parameters, false);
}

void connection_reply_error(Connection *connection, const char *name, json_object *parameters)
{
    send_message(connection, name, parameters, false);
}

void connection_reply_part(Connection *connection, json_object *parameters, Resume *resume)
{
    connection->resume = resume;
    send_message(connection, NULL, parameters, true);
}

void connection_reply_file(Connection *connection, json_object *parameters, int fd, uint64_t size)
{
    /* With sendfile: a mapping would fault if the file shrank. */
    struct evbuffer_file_segment *file = MUST(evbuffer_file_segment_new(
        fd, 0, (ev_off_t)size, EVBUF_FS_CLOSE_ON_FREE | EVBUF_FS_DISABLE_MMAP));
    bool is_wanted = size > 0 && !connection->call.oneway;

    connection_reply(connection, parameters);
    if (is_wanted &&
        evbuffer_add_file_segment(bufferevent_get_output(connection->io), file, 0, -1) < 0)
        out_of_memory();
    evbuffer_file_segment_free(file);
    connection->sending_bytes = size;
    connection->account->sending_bytes += size;
    connection->is_closing = true;
}

int connection_give_up(Connection *connection)
{
    bufferevent_disable(connection->io, EV_READ);
    connection->is_closing = true;
    schedule(connection);
    return bufferevent_getfd(connection->io);
}

void connection_fail(Connection *connection, int code, const char *format, ...)
{
    json_object *parameters = json_new_object();
    va_list arguments;
    Error error;

    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);

    json_set_text(parameters, "message", error.message);
    connection_reply_error(connection, protocol_error_name(code), parameters);
}

void connection_wait(Connection *connection, Waiters *waiters, Resume *resume)
{
    connection->resume = resume;
    waiters_add(waiters, &connection->waiter);
}

void connection_on_abandon(Connection *connection, Resume *abandon, void *subject)
{
    connection->abandon = abandon;
    connection->awaited = subject;
}

static void wake(void *userdata, void *subject)
{
    Connection *connection = userdata;
    Resume *resume = TAKE_PTR(connection->resume);

    connection->abandon = NULL;
    resume(connection, subject);
}

static void dispatch(Connection *connection, void *subject)
{
    connection->dispatcher->dispatch(connection);
}

/* Handles the next call if all of it is there. */
static void take_call(Connection *connection)
{
    struct evbuffer *input = bufferevent_get_input(connection->io);
    size_t available = evbuffer_get_length(input);
    ssize_t length = evbuffer_search(input, "", 1, NULL).pos;
    Error error;

    if (length < 0 && available <= LIMIT_REQUEST_BYTES && !connection->input_ended) {
        if (available > 0 && !evtimer_pending(connection->timeout, NULL))
            evtimer_add(connection->timeout, &(struct timeval){ .tv_sec = LIMIT_REQUEST_SECONDS });
        return;
    }

    evtimer_del(connection->timeout);
    if (length < 0) {
        if (available > LIMIT_REQUEST_BYTES)
            connection_fail(connection, PROTOCOL_LIMIT_EXCEEDED,
                            "the request is larger than %d KiB", LIMIT_REQUEST_BYTES / 1024);
        else if (available > 0)
            connection_fail(connection, PROTOCOL_BAD_REQUEST,
                            "the request does not end with a NUL byte");
        connection->is_closing = true;
        schedule(connection);
        return;
    }

    const char *text = (const char *)MUST(evbuffer_pullup(input, length + 1));
    int r = varlink_parse_call(text, length, &connection->call, &error);
    evbuffer_drain(input, length + 1);
    if (!connection->input_ended)
        bufferevent_enable(connection->io, EV_READ);
    connection->cursor = 0;
    if (r < 0)
        connection_fail(connection, PROTOCOL_BAD_REQUEST, "%s", error.message);
    else if (connection->dispatcher->is_urgent(connection->call.method))
        connection->dispatcher->dispatch(connection);
    else
        connection_yield(connection, dispatch);
}

static bool peer_is_gone(const Connection *connection)
{
    struct pollfd state = { .fd = bufferevent_getfd(connection->io) };

    return poll(&state, 1, 0) > 0;
}

bool connection_is_abandoned(const Connection *connection)
{
    return !connection->call.oneway && peer_is_gone(connection);
}

static void leave_account(Connection *connection)
{
    Account *account = TAKE_PTR(connection->account);

    scheduler_remove(&connection->server->scheduler, &connection->turn);
    account->connections--;
    account->sending_bytes -= connection->sending_bytes;
    account_release(&connection->server->supervisor.accounts, account);
}

static void connection_free(Connection *connection)
{
    if (connection->abandon)
        connection->abandon(connection, connection->awaited);
    waiter_cancel(&connection->waiter);
    lookup_cancel(connection->lookup);
    LIST_REMOVE(connection, link);
    leave_account(connection);

    varlink_call_done(&connection->call);
    peer_done(&connection->peer);
    bufferevent_free(connection->io);
    event_free(connection->timeout);
    free(connection);
}

static void work(void *userdata)
{
    Connection *connection = userdata;

    /* A client may close its sending half and still wait for its replies. */
    if (connection->waiter.is_waiting || connection->lookup) {
        if (connection->input_ended && !(connection->lookup && connection->call.oneway) &&
            peer_is_gone(connection))
            connection_free(connection);
        return;
    }

    /* Nothing more is produced for a client that does not read. */
    if (evbuffer_get_length(bufferevent_get_output(connection->io)) > 0)
        return;

    Resume *resume = TAKE_PTR(connection->resume);
    if (resume)
        resume(connection, NULL);
    else if (connection->is_closing)
        connection_free(connection);
    else
        take_call(connection);
}

static void on_progress(struct bufferevent *io, void *userdata)
{
    /* With its input full, libevent would call this again at once, for as long as it stays so. */
    if (evbuffer_get_length(bufferevent_get_input(io)) > LIMIT_REQUEST_BYTES)
        bufferevent_disable(io, EV_READ);
    schedule(userdata);
}

static void on_end(struct bufferevent *io, short what, void *userdata)
{
    Connection *connection = userdata;

    if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
        connection->input_ended = true;
        schedule(connection);
    } else {
        connection_free(connection);
    }
}

static void on_timeout(int fd, short what, void *userdata)
{
    Connection *connection = userdata;

    connection->is_closing = true;
    connection_fail(connection, PROTOCOL_BAD_REQUEST,
                    "the request was not finished within %d seconds", LIMIT_REQUEST_SECONDS);
}

static void join_account(Connection *connection, uid_t uid)
{
    connection->account = account_get(&connection->server->supervisor.accounts, uid);
    connection->account->connections++;
}

/* Until the owner of a sub-uid is known, its connections wait, and count as its own. */
static void admit(Connection *connection, void *subject)
{
    uint64_t limit = connection->server->config.connections_per_user;
    Waiters *waiters;
    uid_t account;

    int r = subuids_find_account(&connection->server->subuids, connection->peer.uid, &account,
                                 &waiters);
    if (r == 0) {
        leave_account(connection);
        join_account(connection, account);
    }

    if (connection->account->connections > limit) {
        connection->is_closing = true;
        connection_fail(connection, PROTOCOL_LIMIT_EXCEEDED,
                        "you have too many connections to profd: connections_per_user is %" PRIu64,
                        limit);
    } else if (r < 0) {
        connection_wait(connection, waiters, admit);
    } else {
        bufferevent_enable(connection->io, EV_READ);
    }
}

void connection_accept(Server *server, const Dispatcher *dispatcher, int fd)
{
    Peer peer;

    int r = peer_identify(fd, &peer);
    if (r < 0) {
        log_warning("cannot identify a client: %s", strerror(-r));
        close(fd);
        return;
    }

    Connection *connection = NEW(Connection);
    *connection = (Connection){
        .server = server,
        .peer = peer,
        .dispatcher = dispatcher,
        .waiter = { .wake = wake, .userdata = connection },
        .io = MUST(bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE)),
        .turn = { .take = work, .userdata = connection },
        .timeout = MUST(evtimer_new(server->base, on_timeout, connection)),
    };
    LIST_INSERT_HEAD(&server->connections, connection, link);
    bufferevent_setcb(connection->io, on_progress, on_progress, on_end, connection);
    bufferevent_setwatermark(connection->io, EV_READ, 0, LIMIT_REQUEST_BYTES + 1);
    bufferevent_set_max_single_write(connection->io, MIB);

    join_account(connection, peer.uid);
    admit(connection, NULL);
}

void connections_close_all(Server *server)
{
    while (!LIST_EMPTY(&server->connections))
        connection_free(LIST_FIRST(&server->connections));
}
