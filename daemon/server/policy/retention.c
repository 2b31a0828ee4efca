/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/policy/retention.h"

#include <inttypes.h>
#include <signal.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/varlink/protocol.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/base/timer.h"
#include "daemon/server/run/run.h"

/* A backlog must not hold up the loop. */
#define REMOVALS_AT_ONCE 100
#define AGE_CHECK_USEC_MAX (3600 * USEC_PER_SEC)
/* An account's newest recording is left this long, unless a running one needs its room. */
#define GRACE_USEC (60 * USEC_PER_SEC)

typedef struct Pass {
    Supervisor *supervisor;
    AccountUsages usages; /* with running recordings */
    json_object *held;    /* the ids that are spared for their clients */
    uint64_t total;
    uint64_t unpinned; /* of that total. Only this can cost another account a recording. */
    int removals;
} Pass;

static void pass_done(Pass *pass)
{
    vector_free(&pass->usages);
    json_object_put(pass->held);
}

static AccountUsage *usage_of(Pass *pass, uid_t account)
{
    VECTOR_FOREACH(usage, &pass->usages)
        if (usage->account == account)
            return usage;

    VECTOR_PUSH(&pass->usages, { .account = account });
    return &pass->usages.items[pass->usages.n - 1];
}

static Pass pass_begin(Supervisor *supervisor)
{
    Pass pass = { .supervisor = supervisor };
    const Run *run;

    catalog_usages(supervisor->store->catalog, &pass.usages);
    LIST_FOREACH(run, &supervisor->runs, link)
        if (run->info.id && !run->info.is_always_on)
            usage_of(&pass, run->account->uid)->bytes += run->info.bytes;
    VECTOR_FOREACH(usage, &pass.usages) {
        pass.total += usage->bytes;
        pass.unpinned += usage->bytes - usage->pinned;
    }
    return pass;
}

uint64_t retention_stored(const Retention *retention, uint64_t account)
{
    _cleanup_(pass_done) Pass pass = pass_begin(retention->supervisor);

    return account == ANY_OWNER ? pass.total : usage_of(&pass, (uid_t)account)->bytes;
}

static uint64_t limit_in_all(const Supervisor *supervisor)
{
    const DiskLimit *limit = &supervisor->config->stored_in_all;

    return limit->bytes
               ?: (uint64_t)(limit->share * (double)store_capacity_bytes(supervisor->store));
}

uint64_t retention_limit_in_all(const Retention *retention)
{
    return limit_in_all(retention->supervisor);
}

/* Forgets the clients that have ended. One whose pid is taken again holds for longer. */
static json_object *list_held(Retention *retention)
{
    _cleanup_(map_free) Map clients = TAKE_VALUE(retention->held_by_client, (Map){});
    json_object *ids = json_new_array();

    MAP_FOREACH(client, &clients)
        if (kill((pid_t)client->key, 0) == 0 || errno != ESRCH) {
            map_put(&retention->held_by_client, client->key, client->value);
            json_append(ids, MUST(json_object_new_uint64(client->value)));
        }
    return ids;
}

/* Returns the bytes that are freed, or an error. */
static int64_t remove_one(Pass *pass, uint64_t id, const char *why)
{
    _cleanup_(info_done) RecordingInfo info = {};
    Store *store = pass->supervisor->store;

    int r = catalog_get(store->catalog, id, &info) ?: store_delete_unless_pinned(store, id);
    if (r < 0)
        log_warning("cannot remove recording %" PRIu64 ": %s", id, strerror(-r));
    if (r != 0)
        return MIN(r, 0);

    audit(AUDIT_REMOVED, &info, "recording %" PRIu64 " of uid %" PRIu64 " removed for %s", id,
          info.owner, why);
    pass->supervisor->statistics.removed++;
    pass->removals++;
    return (int64_t)info.bytes;
}

static uint64_t running_bytes(const Supervisor *supervisor, uid_t account)
{
    uint64_t bytes = 0;
    const Run *run;

    LIST_FOREACH(run, &supervisor->runs, link)
        if (run->account->uid == account)
            bytes += run->info.bytes;
    return bytes;
}

static bool remove_oldest(Pass *pass, AccountUsage *usage, const char *why)
{
    bool is_pressing = running_bytes(pass->supervisor, usage->account) > 0;
    uint64_t id,
        spared = is_pressing ? INT64_MAX : store_time(pass->supervisor->store) - GRACE_USEC;

    int64_t freed = catalog_oldest_removable(pass->supervisor->store->catalog, usage->account,
                                             json_format(pass->held), spared, &id)
                        ?: remove_one(pass, id, why);
    if (freed < 0)
        return false;

    uint64_t bytes = MIN((uint64_t)freed, usage->bytes - usage->pinned);
    pass->total -= bytes;
    pass->unpinned -= bytes;
    usage->bytes -= bytes;
    return true;
}

static void truncate_largest(Supervisor *supervisor, uid_t account, const char *why)
{
    Run *run, *largest = NULL;

    LIST_FOREACH(run, &supervisor->runs, link)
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

    VECTOR_FOREACH(usage, &pass->usages)
        n += usage->bytes > 0;
    return limit / MAX(n, 1);
}

/* The heaviest account that is over its share of a full store, and has not been tried in vain. Each
 * account sees its own pins in the store, and nobody else's. */
static AccountUsage *find_account_over_share(Pass *pass, uint64_t limit, const Map *exhausted)
{
    uint64_t share = fair_share(pass, limit);
    AccountUsage *heaviest = NULL;

    VECTOR_FOREACH(usage, &pass->usages)
        if (pass->unpinned + usage->pinned > limit && usage->bytes > share &&
            !map_get(exhausted, usage->account) && (!heaviest || usage->bytes > heaviest->bytes))
            heaviest = usage;
    return heaviest;
}

static void keep_to_sizes(Pass *pass)
{
    uint64_t each = pass->supervisor->config->stored_per_user;
    uint64_t all = limit_in_all(pass->supervisor);
    _cleanup_(map_free) Map exhausted = {};

    VECTOR_FOREACH(usage, &pass->usages)
        while (usage->bytes > each && pass->removals < REMOVALS_AT_ONCE)
            if (!remove_oldest(pass, usage, "stored_per_user")) {
                truncate_largest(pass->supervisor, usage->account, "stored_per_user");
                break;
            }

    for (AccountUsage *usage; pass->removals < REMOVALS_AT_ONCE &&
                              (usage = find_account_over_share(pass, all, &exhausted));) {
        if (remove_oldest(pass, usage, "stored_in_all"))
            continue;

        /* The rest of the account's recordings are in use, which costs others no more than a pin.
         */
        truncate_largest(pass->supervisor, usage->account, "stored_in_all");
        pass->unpinned -= usage->bytes - usage->pinned;
        map_put(&exhausted, usage->account, 1);
    }
}

static void keep_to_age(Pass *pass)
{
    uint64_t age = pass->supervisor->config->keep_for, now = store_time(pass->supervisor->store),
             id;

    while (age > 0 && age < now && pass->removals < REMOVALS_AT_ONCE &&
           catalog_first_expired(pass->supervisor->store->catalog, json_format(pass->held),
                                 now - age, &id) == 0 &&
           remove_one(pass, id, "keep_for") >= 0)
        continue;
}

static void run_pass(int fd, short what, void *userdata)
{
    Retention *retention = userdata;
    Supervisor *supervisor = retention->supervisor;
    uint64_t usec = MIN(supervisor->config->keep_for ?: UINT64_MAX, 2 * AGE_CHECK_USEC_MAX) / 2;
    _cleanup_(pass_done) Pass old = { .supervisor = supervisor, .held = list_held(retention) };

    store_checkpoint_time(supervisor->store);
    keep_to_age(&old);

    _cleanup_(pass_done) Pass pass = pass_begin(supervisor);
    pass.held = json_object_get(old.held);
    keep_to_sizes(&pass);

    if (MAX(old.removals, pass.removals) == REMOVALS_AT_ONCE)
        usec = 1000;
    else if (pass.total > MIN(supervisor->config->stored_per_user, limit_in_all(supervisor)))
        usec = MIN(usec, GRACE_USEC);
    timer_set(retention->timer, usec);
}

static void observe(Run *run, RunEvent event, void *userdata)
{
    Retention *retention = userdata;

    if (event == RUN_GOT_ID && run->job->sampler.caller > 0)
        map_put(&retention->held_by_client, run->job->sampler.caller, run->info.id);
    else if (event == RUN_WAS_REMOVED)
        retention_wake(retention);
}

void retention_init(Retention *retention, Supervisor *supervisor)
{
    *retention = (Retention){ supervisor,
                              .timer = MUST(evtimer_new(supervisor->base, run_pass, retention)) };
    supervisor_observe(supervisor, (RunObserver){ observe, retention });
    retention_wake(retention);
}

void retention_done(Retention *retention)
{
    if (retention->timer)
        event_free(TAKE_PTR(retention->timer));
    map_free(&retention->held_by_client);
}

void retention_wake(Retention *retention)
{
    timer_set(retention->timer, 0);
}

int retention_admit(Retention *retention, uid_t account, Error *error)
{
    Supervisor *supervisor = retention->supervisor;
    _cleanup_(pass_done) Pass pass = pass_begin(supervisor);
    const AccountUsage *usage = usage_of(&pass, account);
    uint64_t stored = usage->bytes, kept = 0;
    uint64_t each = supervisor->config->stored_per_user, all = limit_in_all(supervisor);

    if (stored < each && pass.total < all)
        return 0;

    pass.held = list_held(retention);
    catalog_kept_bytes(supervisor->store->catalog, account, json_format(pass.held), &kept);
    kept += running_bytes(supervisor, account);

    /* Others' pins do not count against an account that has few of its own. */
    uint64_t others = usage->pinned > fair_share(&pass, all)
                          ? pass.total - stored
                          : pass.unpinned - (stored - usage->pinned);
    if (kept < each && (others + kept < all || kept <= fair_share(&pass, all)))
        return 0;

    return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                     "recordings that are pinned or in use take %" PRIu64
                     " KiB of the quota of uid %u and its sub-uids, which is all that %s leaves; "
                     "unpin, stop or delete some",
                     kept / KIB, account, kept >= each ? "stored_per_user" : "stored_in_all");
}

int retention_admit_pin(Retention *retention, const RecordingInfo *info, Error *error)
{
    Supervisor *supervisor = retention->supervisor;
    _cleanup_(pass_done) Pass pass = pass_begin(supervisor);
    uint64_t all = limit_in_all(supervisor);
    uint64_t own = usage_of(&pass, (uid_t)info->account)->pinned + info->bytes;
    uint64_t everyones = pass.total - pass.unpinned + info->bytes;

    if (info->is_always_on || everyones <= all || own <= fair_share(&pass, all))
        return 0;
    return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                     "pinned recordings fill stored_in_all, and those of uid %" PRIu64
                     " and its sub-uids would take more than an equal share; unpin or delete some",
                     info->account);
}
