#include "daemon/server/appetite.h"

#include "common/base/clock.h"
#include "daemon/server/run.h"
#include "daemon/shared/arena.h"

/* CPU use is averaged over about this long, as hundreds of recorders may read a large binary at the
 * same moment. */
#define SMOOTHING_NSEC (60.0 * NSEC_PER_SEC)

typedef struct Appetite {
    uint64_t memory;
    double mean_cpus, latest_cpus;
    Run *largest, *busiest;
} Appetite;

static void measure(Run *run, uint64_t now)
{
    /* The copier is left out, since reading a recording must not end it. */
    const Helper *helpers[] = { run->sampler, run->recorder, run->tracer, run->opener };
    uint64_t nsec = 0;

    ARRAY_FOREACH(helper, helpers)
        nsec += helper_cpu_nsec(*helper);

    run->use.is_idle = nsec > 0 && nsec == run->use.cpu_nsec;
    if (!run->use.is_idle) {
        run->use.memory = arena_bytes(run->arena_fd);
        ARRAY_FOREACH(helper, helpers)
            run->use.memory += helper_private_bytes(*helper);
    }

    double elapsed = (double)(now - run->use.time);
    double spent = (double)(nsec - MIN(nsec, run->use.cpu_nsec));
    run->use.mean_cpus = (run->use.mean_cpus * SMOOTHING_NSEC + spent) / (SMOOTHING_NSEC + elapsed);
    run->use.latest_cpus = spent / MAX(elapsed, 1);
    run->use.cpu_nsec = nsec;
    run->use.time = now;
}

static void add(Appetite *sum, Run *run)
{
    sum->memory += run->use.memory;
    if (!sum->largest || run->use.memory > sum->largest->use.memory)
        sum->largest = run;

    /* One that is closing has a deadline already. */
    if (run->phase != RUN_RECORDING)
        return;
    sum->mean_cpus += run->use.mean_cpus;
    sum->latest_cpus += run->use.latest_cpus;
    if (!sum->busiest || run->use.mean_cpus > sum->busiest->use.mean_cpus)
        sum->busiest = run;
}

void appetite_check(Server *server)
{
    _cleanup_(map_free) Map by_account = {};
    uint64_t now = monotonic_nsec();
    Run *run;

    LIST_FOREACH(run, &server->runs, link) {
        if (run->info.is_always_on || run->phase == RUN_STARTING || run->is_recovering)
            continue;
        if (!map_get(&by_account, run->account->uid))
            map_put_pointer(&by_account, run->account->uid, NEW(Appetite));
        measure(run, now);
        add(map_get_pointer(&by_account, run->account->uid), run);
    }

    MAP_FOREACH(entry, &by_account) {
        _cleanup_free_ Appetite *sum = map_pointer(entry->value);

        if (sum->memory > server->config.memory_per_user) {
            run_end_at_limit(sum->largest, RECORDING_INTERRUPTED, "memory_per_user");
            helper_kill(sum->largest->recorder);
        } else if (MIN(sum->mean_cpus, sum->latest_cpus) > server->config.cpus_per_user) {
            run_end_at_limit(sum->busiest, RECORDING_INTERRUPTED, "cpus_per_user");
        }
    }
}
