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

/* The callbacks that handle a connection's calls. */
typedef struct Dispatcher {
    /* Whether a call of this method goes ahead of others. */
    bool (*is_urgent)(const char *method);
    void (*dispatch)(Connection *connection);
} Dispatcher;

/* Continues a call that was suspended. SUBJECT is what the connection waited for. */
typedef void Resume(Connection *connection, void *subject);

struct Connection {
    Server *server;
    Peer peer;
    bool is_administrator; /* as of this call */
    Account *account;
    VarlinkCall call;
    uint64_t cursor; /* for the method's own use */
    Lookup *lookup;  /* also the method's own; it is cancelled with the connection */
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

/* The reply functions take over PARAMETERS. */
void connection_reply(Connection *connection, json_object *parameters);
void connection_reply_error(Connection *connection, const char *name, json_object *parameters);
/* Sends one reply to a call with "more". RESUME is called once the client has read it. */
void connection_reply_part(Connection *connection, json_object *parameters, Resume *resume);
/* Replies to a call with "upgrade", then sends SIZE bytes of FD and closes the connection. Takes
 * over FD. */
void connection_reply_file(Connection *connection, json_object *parameters, int fd, uint64_t size);

/* Leaves a call with "upgrade" for another process to answer. Returns the connection's socket,
 * which stays open until the caller's handler returns. */
int connection_give_up(Connection *connection);

/* Replies with an error. CODE is a ProtocolError; any other failure is sent as "Failed". */
void connection_fail(Connection *connection, int code, const char *format, ...) _printf_(3, 4);

void connection_wait(Connection *connection, Waiters *waiters, Resume *resume);
/* After connection_wait(): ABANDON is called with SUBJECT if the client goes away during the
 * wait. */
void connection_on_abandon(Connection *connection, Resume *abandon, void *subject);

/* Lets other clients have the event loop during a long call. RESUME continues the call in a later
 * turn (see daemon/server/base/scheduler.h). */
void connection_yield(Connection *connection, Resume *resume);

/* Whether the client has closed the connection, and so will miss a reply that it asked for. */
bool connection_is_abandoned(const Connection *connection);
