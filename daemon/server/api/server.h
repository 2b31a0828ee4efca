/* All of profd's state. One thread runs one event loop, and nothing in it waits for a client. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "daemon/server/base/config.h"
#include "daemon/server/base/lookup.h"
#include "daemon/server/base/scheduler.h"
#include "daemon/server/base/subuid.h"
#include "daemon/server/base/timer.h"
#include "daemon/server/policy/always-on.h"
#include "daemon/server/policy/retention.h"
#include "daemon/server/run/collector-link.h"
#include "daemon/server/run/kernel-symbols.h"
#include "daemon/server/store/store.h"

/* Since profd started. */
typedef struct Statistics {
    uint64_t ended[RECORDING_TRUNCATED + 1]; /* recordings, by state */
    uint64_t refused, removed, samples, lost;
} Statistics;

typedef struct Server {
    Config config;
    Scheduler scheduler;
    SubuidTable subuids;
    int resolver_fd;
    CollectorLink collector;
    Store store;
    SymbolCache symbols;
    AlwaysOn always_on;
    int sampler_program, recorder_program, opener_program;
    int emulator_program; /* negative if there is none */

    struct event_base *base;
    struct event *housekeeping, *retention;
    time_t housekeeping_seconds;
    Map held_by_client; /* pid to the id of its last recording */
    Map cpu_used_until; /* account to the time up to which it has used its cpus_per_user */
    Statistics statistics;
    LIST_HEAD(, Connection) connections;
    LIST_HEAD(, Run) runs;
    Map runs_by_id;
    Map accounts;
    bool is_stopping, keeps_sys_admin;
} Server;

/* Takes over RESOLVER_FD and COLLECTOR. SERVER needs server_done() even after a failure. */
int server_init(Server *server, const Config *config, const char *state_path, int resolver_fd,
                const CollectorLink *collector, Error *error);
void server_done(Server *server);

/* Running recordings keep the settings that they started with, apart from the limits. */
void server_reconfigure(Server *server, const Config *config);

/* Ends the running recordings as interrupted, and then the loop. */
void server_stop(Server *server);

/* Passes any change in the kernel's symbols on to the samplers. */
void server_refresh_symbols(Server *server);

/* To be called when a run has begun or ended. */
void server_runs_changed(Server *server);
