/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/api/server.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/server/run/run.h"

#define STOP_SECONDS 10

static void exit_if_stopped(Server *server)
{
    /* The pause lets the last replies out. */
    if (server->supervisor.is_stopping && LIST_EMPTY(&server->supervisor.runs))
        event_base_loopexit(server->base, &(struct timeval){ .tv_usec = 10000 });
}

static void observe(Run *run, RunEvent event, void *userdata)
{
    if (event == RUN_WAS_REMOVED)
        exit_if_stopped(userdata);
}

static int recover_recordings(Server *server)
{
    _cleanup_statement_ sqlite3_stmt *query = NULL;
    _cleanup_vector_ VECTOR(RecordingInfo) found = {};
    RecordingInfo info;

    int r = catalog_select(server->store.catalog,
                           &(CatalogFilter){ .owner = ANY_OWNER, .running = true }, &query);
    while (r >= 0 && (r = catalog_next(query, &info)) > 0)
        VECTOR_PUSH(&found, info);

    VECTOR_FOREACH(one, &found)
        run_recover(&server->supervisor, one);
    return r;
}

int server_init(Server *server, const Config *config, const char *state_path, int resolver_fd,
                const CollectorLink *collector, Error *error)
{
    struct event_base *base = MUST(event_base_new());
    Supervisor *supervisor = &server->supervisor;

    *server = (Server){
        .base = base,
        .config = *config,
        .resolver = { base, resolver_fd },
        .subuids = { .path = "/etc/subuid", .resolver = &server->resolver },
        .collector = *collector,
        .store = { .root_fd = -1, .recordings_fd = -1 },
        .supervisor = { .base = base,
                        .config = &server->config,
                        .store = &server->store,
                        .collector = &server->collector },
    };
    scheduler_init(&server->scheduler, base);
    log_set_level(config->log_level);

    int r = supervisor_init(supervisor, error);
    if (r < 0)
        return r;
    r = store_open(state_path, &server->store, error);
    if (r < 0)
        return r;

    retention_init(&server->retention, supervisor);
    always_on_init(&server->always_on, supervisor);
    housekeeping_init(&server->housekeeping, supervisor, &server->retention);
    supervisor_observe(supervisor, (RunObserver){ observe, server });

    r = recover_recordings(server);
    if (r < 0)
        return error_set(error, r,
                         "cannot read %s/catalog.db: %m; delete it, and profd rebuilds it",
                         state_path);

    runs_refresh_symbols(supervisor);
    collector_await(&server->collector);
    return 0;
}

void server_reconfigure(Server *server, const Config *config)
{
    Config old = TAKE_VALUE(server->config, *config);

    log_set_level(config->log_level);
    always_on_reconfigure(&server->always_on, &old);
    retention_wake(&server->retention);
}

void server_stop(Server *server)
{
    Run *run;

    server->supervisor.is_stopping = true;
    LIST_FOREACH(run, &server->supervisor.runs, link)
        (run->info.is_always_on ? run_stop : run_interrupt)(run);
    event_base_loopexit(server->base, &(struct timeval){ .tv_sec = STOP_SECONDS });
    exit_if_stopped(server);
}

void server_done(Server *server)
{
    /* What is left stays "running" in the catalog, and the next start recovers it. */
    while (!LIST_EMPTY(&server->supervisor.runs))
        run_free(LIST_FIRST(&server->supervisor.runs));

    housekeeping_done(&server->housekeeping);
    always_on_done(&server->always_on);
    retention_done(&server->retention);
    supervisor_done(&server->supervisor);
    subuids_done(&server->subuids);
    scheduler_done(&server->scheduler);
    event_base_free(server->base);

    store_close(&server->store);
    closep(&server->resolver.socket);
    collector_close(&server->collector);
}
