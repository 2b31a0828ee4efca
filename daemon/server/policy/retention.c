#include "daemon/server/policy/retention.h"

#include <inttypes.h>
#include <signal.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/run/run.h"

/* A backlog must not hold up the loop. */
#define REMOVALS_AT_ONCE 100
#define AGE_CHECK_USEC_MAX (3600 * USEC_PER_SEC)
/* An account's newest recording is left this long, unless a running one needs its room. */
#define GRACE_USEC (60 * USEC_PER_SEC)

typedef struct Pass {
    Server *server;
    Holdings holdings; /* with running recordings */
    json_object *held; /* the ids that are spared for their clients */
    uint64_t total;
    uint64_t unpinned; /* of that total. Only this can cost another account a recording. */
    int removals;
} Pass;

static void pass_done(Pass *pass)
{
    vector_free(&pass->holdings);
    json_object_put(pass->held);
}

static Holding *holding_of(Pass *pass, uid_t account)
{
    VECTOR_FOREACH(holding, &pass->holdings)
        if (holding->account == account)
            return holding;

    VECTOR_PUSH(&pass->holdings, { .account = account });
    return &pass->holdings.items[pass->holdings.n - 1];
}

static Pass pass_begin(const Server *server)
{
    Pass pass = { .server = (Server *)server };
    const Run *run;

    catalog_holdings(server->store.catalog, &pass.holdings);
    LIST_FOREACH(run, &server->runs, link)
        if (run->info.id && !run->info.is_always_on)
            holding_of(&pass, run->account->uid)->bytes += run->info.bytes;
    VECTOR_FOREACH(holding, &pass.holdings) {
        pass.total += holding->bytes;
        pass.unpinned += holding->bytes - holding->pinned;
    }
    return pass;
}

uint64_t retention_stored(const Server *server, uint64_t account)
{
    _cleanup_(pass_done) Pass pass = pass_begin(server);

    return account == ANY_OWNER ? pass.total : holding_of(&pass, (uid_t)account)->bytes;
}

uint64_t retention_limit_in_all(const Server *server)
{
    const DiskLimit *limit = &server->config.stored_in_all;

    return limit->bytes ?: (uint64_t)(limit->share * (double)store_capacity_bytes(&server->store));
}

void retention_hold(Server *server, pid_t client, uint64_t id)
{
    if (client > 0)
        map_put(&server->held_by_client, client, id);
}

/* Forgets the clients that have ended. One whose pid is taken again holds for longer. */
static json_object *list_held(Server *server)
{
    _cleanup_(map_free) Map clients = TAKE_VALUE(server->held_by_client, (Map){});
    json_object *ids = json_new_array();

    MAP_FOREACH(client, &clients)
        if (kill((pid_t)client->key, 0) == 0 || errno != ESRCH) {
            map_put(&server->held_by_client, client->key, client->value);
            json_append(ids, MUST(json_object_new_uint64(client->value)));
        }
    return ids;
}

/* Returns the bytes that are freed, or an error. */
static int64_t remove_one(Pass *pass, uint64_t id, const char *why)
{
    _cleanup_(info_done) RecordingInfo info = {};
    Store *store = &pass->server->store;

    int r = catalog_get(store->catalog, id, &info) ?: store_delete_unless_pinned(store, id);
    if (r < 0)
        log_warning("cannot remove recording %" PRIu64 ": %s", id, strerror(-r));
    if (r != 0)
        return MIN(r, 0);

    audit(AUDIT_REMOVED, &info, "recording %" PRIu64 " of uid %" PRIu64 " removed for %s", id,
          info.owner, why);
    pass->server->statistics.removed++;
    pass->removals++;
    return (int64_t)info.bytes;
}

static uint64_t running_bytes(const Server *server, uid_t account)
{
    uint64_t bytes = 0;
    const Run *run;

    LIST_FOREACH(run, &server->runs, link)
        if (run->account->uid == account)
            bytes += run->info.bytes;
    return bytes;
}

static bool remove_oldest(Pass *pass, Holding *holding, const char *why)
{
    bool is_pressing = running_bytes(pass->server, holding->account) > 0;
    uint64_t id, spared = is_pressing ? INT64_MAX : store_time(&pass->server->store) - GRACE_USEC;

    int64_t freed = catalog_oldest_removable(pass->server->store.catalog, holding->account,
                                             json_format(pass->held), spared, &id)
                        ?: remove_one(pass, id, why);
    if (freed < 0)
        return false;

    uint64_t bytes = MIN((uint64_t)freed, holding->bytes - holding->pinned);
    pass->total -= bytes;
    pass->unpinned -= bytes;
    holding->bytes -= bytes;
    return true;
}

static void truncate_largest(Server *server, uid_t account, const char *why)
{
    Run *run, *largest = NULL;

    LIST_FOREACH(run, &server->runs, link)
        if (run->account->uid == account && run->phase == RUN_RECORDING &&
            (!largest || run->info.bytes > largest->info.bytes))
            largest = run;
    if (largest)
        run_end_at_limit(largest, RECORDING_TRUNCATED, why);
}

/* When the whole store is full, no account is made to give up what is within this. */
static uint64_t fair_share(const Pass *pass, uint64_t limit)
{
    size_t n = 0;

    VECTOR_FOREACH(holding, &pass->holdings)
        n += holding->bytes > 0;
    return limit / MAX(n, 1);
}

/* The heaviest account that is over its share of a full store, and has not been tried in vain. Each
 * account sees its own pins in the store, and nobody else's. */
static Holding *find_offender(Pass *pass, uint64_t limit, const Map *exhausted)
{
    uint64_t share = fair_share(pass, limit);
    Holding *heaviest = NULL;

    VECTOR_FOREACH(holding, &pass->holdings)
        if (pass->unpinned + holding->pinned > limit && holding->bytes > share &&
            !map_get(exhausted, holding->account) &&
            (!heaviest || holding->bytes > heaviest->bytes))
            heaviest = holding;
    return heaviest;
}

static void keep_to_sizes(Pass *pass)
{
    uint64_t each = pass->server->config.stored_per_user;
    uint64_t all = retention_limit_in_all(pass->server);
    _cleanup_(map_free) Map exhausted = {};

    VECTOR_FOREACH(holding, &pass->holdings)
        while (holding->bytes > each && pass->removals < REMOVALS_AT_ONCE)
            if (!remove_oldest(pass, holding, "stored_per_user")) {
                truncate_largest(pass->server, holding->account, "stored_per_user");
                break;
            }

    for (Holding *holding;
         pass->removals < REMOVALS_AT_ONCE && (holding = find_offender(pass, all, &exhausted));) {
        if (remove_oldest(pass, holding, "stored_in_all"))
            continue;

        /* The rest of the account's recordings are in use, which costs others no more than a pin.
         */
        truncate_largest(pass->server, holding->account, "stored_in_all");
        pass->unpinned -= holding->bytes - holding->pinned;
        map_put(&exhausted, holding->account, 1);
    }
}

static void keep_to_age(Pass *pass)
{
    uint64_t age = pass->server->config.keep_for, now = store_time(&pass->server->store), id;

    while (age > 0 && age < now && pass->removals < REMOVALS_AT_ONCE &&
           catalog_first_expired(pass->server->store.catalog, json_format(pass->held), now - age,
                                 &id) == 0 &&
           remove_one(pass, id, "keep_for") >= 0)
        continue;
}

static void run_pass(int fd, short what, void *userdata)
{
    Server *server = userdata;
    uint64_t usec = MIN(server->config.keep_for ?: UINT64_MAX, 2 * AGE_CHECK_USEC_MAX) / 2;
    _cleanup_(pass_done) Pass old = { .server = server, .held = list_held(server) };

    store_checkpoint_time(&server->store);
    keep_to_age(&old);

    _cleanup_(pass_done) Pass pass = pass_begin(server);
    pass.held = json_object_get(old.held);
    keep_to_sizes(&pass);

    if (MAX(old.removals, pass.removals) == REMOVALS_AT_ONCE)
        usec = 1000;
    else if (pass.total > MIN(server->config.stored_per_user, retention_limit_in_all(server)))
        usec = MIN(usec, GRACE_USEC);
    timer_set(server->retention, usec);
}

void retention_init(Server *server)
{
    server->retention = MUST(evtimer_new(server->base, run_pass, server));
    retention_wake(server);
}

void retention_done(Server *server)
{
    if (server->retention)
        event_free(TAKE_PTR(server->retention));
    map_free(&server->held_by_client);
}

void retention_wake(Server *server)
{
    if (server->retention)
        timer_set(server->retention, 0);
}

int retention_admit(Server *server, uid_t account, Error *error)
{
    _cleanup_(pass_done) Pass pass = pass_begin(server);
    const Holding *holding = holding_of(&pass, account);
    uint64_t stored = holding->bytes, kept = 0;
    uint64_t each = server->config.stored_per_user, all = retention_limit_in_all(server);

    if (stored < each && pass.total < all)
        return 0;

    pass.held = list_held(server);
    catalog_kept_bytes(server->store.catalog, account, json_format(pass.held), &kept);
    kept += running_bytes(server, account);

    /* Others' pins do not count against an account that has few of its own. */
    uint64_t others = holding->pinned > fair_share(&pass, all)
                          ? pass.total - stored
                          : pass.unpinned - (stored - holding->pinned);
    if (kept < each && (others + kept < all || kept <= fair_share(&pass, all)))
        return 0;

    return error_set(error, -E2BIG,
                     "recordings that are pinned or in use take %" PRIu64
                     " KiB of the quota of uid %u and its sub-uids, which is all that %s leaves; "
                     "unpin, stop or delete some",
                     kept / KIB, account, kept >= each ? "stored_per_user" : "stored_in_all");
}

int retention_admit_pin(Server *server, const RecordingInfo *info, Error *error)
{
    _cleanup_(pass_done) Pass pass = pass_begin(server);
    uint64_t all = retention_limit_in_all(server);
    uint64_t own = holding_of(&pass, (uid_t)info->account)->pinned + info->bytes;
    uint64_t everyones = pass.total - pass.unpinned + info->bytes;

    if (info->is_always_on || everyones <= all || own <= fair_share(&pass, all))
        return 0;
    return error_set(error, -E2BIG,
                     "pinned recordings fill stored_in_all, and those of uid %" PRIu64
                     " and its sub-uids would take more than an equal share; unpin or delete some",
                     info->account);
}
