/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One client's Varlink connection. It handles one call at a time, so replies are in order. A method
 * ends its call with a reply or an error, at once or from a callback. */
#pragma once

#include <event2/bufferevent.h>

#include "common/varlink/message.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/server.h"
#include "daemon/server/base/account.h"
#include "daemon/server/base/lookup.h"
#include "daemon/server/base/peer.h"
#include "daemon/server/base/waiters.h"

typedef struct Connection Connection;

/* What handles a connection's calls. */
typedef struct Dispatcher {
    /* Whether a call of this method goes ahead of others. */
    bool (*is_urgent)(const char *method);
    void (*dispatch)(Connection *connection);
} Dispatcher;

/* SUBJECT is what the connection waited for. */
typedef void Resume(Connection *connection, void *subject);

struct Connection {
    Server *server;
    Peer peer;
    bool is_administrator; /* as of this call */
    Account *account;
    VarlinkCall call;
    uint64_t cursor; /* for the method's own use */
    Lookup *lookup;  /* likewise; it is cancelled with the connection */
    LIST_ENTRY(Connection) link;

    /* Private. */
    const Dispatcher *dispatcher;
    struct bufferevent *io;
    struct event *timeout;
    Turn turn;
    Resume *resume, *abandon;
    void *awaited; /* the subject for `abandon` */
    uint64_t sending_bytes;
    Waiter waiter;
    bool input_ended, is_closing;
};

/* Takes over FD. */
void connection_accept(Server *server, const Dispatcher *dispatcher, int fd);
void connections_close_all(Server *server);

/* These take over PARAMETERS. */
void connection_reply(Connection *connection, json_object *parameters);
void connection_reply_error(Connection *connection, const char *name, json_object *parameters);
/* For a call with "more": RESUME is called once the client has read this reply. */
void connection_reply_part(Connection *connection, json_object *parameters, Resume *resume);
/* For a call with "upgrade": SIZE bytes of FD, which it takes over, follow and end the connection.
 */
void connection_reply_file(Connection *connection, json_object *parameters, int fd, uint64_t size);

/* For a call with "upgrade" that another process answers: ends our part, and returns the socket,
 * which stays open until the caller's handler returns. */
int connection_give_up(Connection *connection);

/* Replies with an error. CODE is a ProtocolError; any other failure is sent as "Failed". */
void connection_fail(Connection *connection, int code, const char *format, ...) _printf_(3, 4);

void connection_wait(Connection *connection, Waiters *waiters, Resume *resume);
/* After connection_wait(): ABANDON is called with SUBJECT if the client goes away during the wait.
 */
void connection_on_abandon(Connection *connection, Resume *abandon, void *subject);

/* Ends this turn of a long call. RESUME goes on with it in a later one. */
void connection_yield(Connection *connection, Resume *resume);

/* Whether the client has closed the connection, and so will miss a reply that it asked for. */
bool connection_is_abandoned(const Connection *connection);
