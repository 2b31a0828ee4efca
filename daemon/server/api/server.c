#include "daemon/server/api/server.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/server/api/connection.h"
#include "daemon/server/policy/helper-limits.h"
#include "daemon/server/run/run.h"

#define HOUSEKEEPING_SECONDS 1
/* While only always-on profiling runs. */
#define BACKGROUND_HOUSEKEEPING_SECONDS 5
#define STOP_SECONDS 10

void server_refresh_symbols(Server *server)
{
    Run *run;

    if (symbol_cache_refresh(&server->symbols))
        LIST_FOREACH(run, &server->runs, link)
            run_send_symbols(run);
}

static void schedule_housekeeping(Server *server)
{
    time_t seconds = BACKGROUND_HOUSEKEEPING_SECONDS;
    const Run *run;

    LIST_FOREACH(run, &server->runs, link)
        if (!run->info.is_always_on)
            seconds = HOUSEKEEPING_SECONDS;
    if (TAKE_VALUE(server->housekeeping_seconds, seconds) != seconds ||
        !evtimer_pending(server->housekeeping, NULL))
        evtimer_add(server->housekeeping, &(struct timeval){ .tv_sec = seconds });
}

/* An idle daemon does not wake up. */
static void do_housekeeping(int fd, short what, void *userdata)
{
    Server *server = userdata;
    Run *run;

    server_refresh_symbols(server);
    helper_limits_check(server);
    LIST_FOREACH(run, &server->runs, link)
        if (run->info.id && !run->info.is_always_on && !run->use.is_idle) {
            run->info.bytes = run_stored_bytes(run);
            retention_wake(server);
        }
    if (LIST_EMPTY(&server->runs))
        event_del(server->housekeeping);
}

void server_runs_changed(Server *server)
{
    /* The pause lets the last replies out. */
    if (server->is_stopping && LIST_EMPTY(&server->runs))
        event_base_loopexit(server->base, &(struct timeval){ .tv_usec = 10000 });
    else
        schedule_housekeeping(server);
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
        run_recover(server, one);
    return r;
}

int server_init(Server *server, const Config *config, const char *state_path, int resolver_fd,
                const CollectorLink *collector, Error *error)
{
    *server = (Server){
        .config = *config,
        .subuids.path = "/etc/subuid",
        .resolver_fd = resolver_fd,
        .collector = *collector,
        .store = { .root_fd = -1, .recordings_fd = -1 },
        .symbols.fd = -1,
        .recorder_program = -1,
        .opener_program = -1,
        .emulator_program = -1,
        .base = MUST(event_base_new()),
    };
    server->housekeeping = MUST(event_new(server->base, -1, EV_PERSIST, do_housekeeping, server));
    scheduler_init(&server->scheduler, server->base);
    log_set_level(config->log_level);

    server->sampler_program = helper_open_program("profd-sampler", error);
    if (server->sampler_program < 0)
        return server->sampler_program;
    server->recorder_program = helper_open_program("profd-recorder", error);
    if (server->recorder_program < 0)
        return server->recorder_program;
    server->opener_program = helper_open_program("profd-opener", error);
    if (server->opener_program < 0)
        return server->opener_program;
    server->emulator_program = helper_open_program("profd-emulator", error);

    int r = store_open(state_path, &server->store, error);
    if (r < 0)
        return r;

    r = recover_recordings(server);
    if (r < 0)
        return error_set(error, r,
                         "cannot read %s/catalog.db: %m; delete it, and profd rebuilds it",
                         state_path);

    server_refresh_symbols(server);
    collector_await(&server->collector);
    server_runs_changed(server);
    retention_init(server);
    always_on_init(server);
    return 0;
}

void server_reconfigure(Server *server, const Config *config)
{
    Config old = TAKE_VALUE(server->config, *config);

    log_set_level(config->log_level);
    always_on_reconfigure(server, &old);
    retention_wake(server);
}

void server_stop(Server *server)
{
    Run *run;

    server->is_stopping = true;
    LIST_FOREACH(run, &server->runs, link)
        (run->info.is_always_on ? run_stop : run_interrupt)(run);
    event_base_loopexit(server->base, &(struct timeval){ .tv_sec = STOP_SECONDS });
    server_runs_changed(server);
}

void server_done(Server *server)
{
    while (!LIST_EMPTY(&server->connections))
        connection_free(LIST_FIRST(&server->connections));

    /* What is left stays "running" in the catalog, and the next start recovers it. */
    while (!LIST_EMPTY(&server->runs))
        run_free(LIST_FIRST(&server->runs));

    always_on_done(server);
    retention_done(server);
    subuids_done(&server->subuids);
    scheduler_done(&server->scheduler);
    helpers_done();
    event_free(server->housekeeping);
    event_base_free(server->base);

    store_close(&server->store);
    map_free(&server->runs_by_id);
    map_free(&server->accounts);
    map_free(&server->cpu_used_until);
    closep(&server->resolver_fd);
    collector_close(&server->collector);
    closep(&server->symbols.fd);
    closep(&server->sampler_program);
    closep(&server->recorder_program);
    closep(&server->opener_program);
    closep(&server->emulator_program);
}
