/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All of profd's state. One thread runs one event loop, and nothing in it waits for a client. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "common/base/alloc.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "daemon/server/base/lookup.h"
#include "daemon/server/base/scheduler.h"
#include "daemon/server/base/subuid.h"
#include "daemon/server/base/timer.h"
#include "daemon/server/policy/always-on.h"
#include "daemon/server/policy/housekeeping.h"
#include "daemon/server/policy/retention.h"

typedef struct Server {
    struct event_base *base;
    Config config;
    Scheduler scheduler;
    Resolver resolver;
    SubuidTable subuids;
    CollectorLink collector;
    Store store;

    Supervisor supervisor;
    Retention retention;
    AlwaysOn always_on;
    Housekeeping housekeeping;

    LIST_HEAD(, Connection) connections;
    bool keeps_sys_admin;
} Server;

/* Takes over RESOLVER_FD and COLLECTOR. SERVER needs server_done() even after a failure. */
int server_init(Server *server, const Config *config, const char *state_path, int resolver_fd,
                const CollectorLink *collector, Error *error);

/* All connections must have been closed before this call. */
void server_done(Server *server);

/* Running recordings keep the settings that they started with, apart from the limits. */
void server_reconfigure(Server *server, const Config *config);

/* Ends the running recordings as interrupted, and then stops the event loop. */
void server_stop(Server *server);
