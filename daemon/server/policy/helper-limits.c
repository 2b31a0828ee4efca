/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/policy/helper-limits.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "daemon/server/run/run.h"
#include "daemon/shared/arena.h"

/* An account may use its allowance of CPU time this far in advance, as hundreds of recorders may
 * read a large binary at the same time. */
#define ADVANCE_NSEC (60.0 * NSEC_PER_SEC)

typedef struct HelperUsage {
    uint64_t memory;
    uint64_t cpu_nsec; /* since the last check */
    double cpus;
    Run *largest, *busiest;
} HelperUsage;

/* Returns the CPU time that its helpers have used since the last call. */
static uint64_t measure(Run *run, uint64_t now)
{
    /* The copier is left out, since reading a recording must not end it. */
    const Helper *helpers[] = { run->sampler, run->recorder, run->emulator, run->opener };
    uint64_t nsec = 0;

    ARRAY_FOREACH(helper, helpers)
        nsec += helper_cpu_nsec(*helper);

    run->use.is_idle = nsec > 0 && nsec == run->use.cpu_nsec;
    if (!run->use.is_idle) {
        run->use.memory = arena_bytes(run->arena_fd);
        ARRAY_FOREACH(helper, helpers)
            run->use.memory += helper_private_bytes(*helper);
    }

    uint64_t spent = nsec - MIN(nsec, run->use.cpu_nsec);
    run->use.cpus = (double)spent / (double)MAX(now - run->use.time, 1);
    run->use.cpu_nsec = nsec;
    run->use.time = now;
    return spent;
}

static void add(HelperUsage *sum, Run *run, uint64_t cpu_nsec)
{
    sum->memory += run->use.memory;
    if (!sum->largest || run->use.memory > sum->largest->use.memory)
        sum->largest = run;

    /* A run that is closing has a deadline already. */
    if (run->phase != RUN_RECORDING)
        return;
    sum->cpu_nsec += cpu_nsec;
    sum->cpus += run->use.cpus;
    if (!sum->busiest || run->use.cpus > sum->busiest->use.cpus)
        sum->busiest = run;
}

static void forget_past_cpu_use(HelperLimits *limits, uint64_t now)
{
    _cleanup_(map_free) Map accounts = TAKE_VALUE(limits->cpu_used_until, (Map){});

    MAP_FOREACH(entry, &accounts)
        if (entry->value > now)
            map_put(&limits->cpu_used_until, entry->key, entry->value);
}

/* Charges the account in a leaky bucket, which outlives its recordings. Returns whether it has used
 * up its advance and is still past its limit. */
static bool charge_cpu_use(HelperLimits *limits, double limit, uint64_t account,
                           const HelperUsage *sum, uint64_t now)
{
    uint64_t until = MAX(map_get(&limits->cpu_used_until, account), now);
    double advance = (double)(until - now) + (double)sum->cpu_nsec / limit;

    map_put(&limits->cpu_used_until, account, now + (uint64_t)MIN(advance, 2 * ADVANCE_NSEC));
    return advance > ADVANCE_NSEC && sum->cpus > limit;
}

void helper_limits_done(HelperLimits *limits)
{
    map_free(&limits->cpu_used_until);
}

void helper_limits_check(HelperLimits *limits, const Supervisor *supervisor)
{
    _cleanup_(map_free) Map by_account = {};
    uint64_t now = monotonic_nsec();
    Run *run;

    LIST_FOREACH(run, &supervisor->runs, link) {
        if (run->info.is_always_on || run->phase == RUN_STARTING || run->is_recovering)
            continue;
        if (!map_get(&by_account, run->account->uid))
            map_put_pointer(&by_account, run->account->uid, NEW(HelperUsage));
        add(map_get_pointer(&by_account, run->account->uid), run, measure(run, now));
    }

    forget_past_cpu_use(limits, now);
    MAP_FOREACH(entry, &by_account) {
        _cleanup_free_ HelperUsage *sum = map_pointer(entry->value);
        bool is_too_busy =
            charge_cpu_use(limits, supervisor->config->cpus_per_user, entry->key, sum, now);

        if (sum->memory > supervisor->config->memory_per_user) {
            run_end_at_limit(sum->largest, RECORDING_INTERRUPTED, "memory_per_user");
            helper_kill(sum->largest->recorder);
        } else if (is_too_busy) {
            run_end_at_limit(sum->busiest, RECORDING_INTERRUPTED, "cpus_per_user");
        }
    }
}
