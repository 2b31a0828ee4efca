/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/rings.h"

#include "daemon/shared/collector-protocol.h"

#define RING_BYTES_MIN (256 * KIB)
#define RING_BYTES_MAX (32 * MIB)
/* One recording takes at most this part of what its owner has left. */
#define BUDGET_SHARE 8

/* How long a ring takes to fill: if we can choose, and at the least. In the background it is
 * emptied seldom. */
#define WANTED_MSEC 83
#define BACKGROUND_MSEC 1000
#define LEAST_MSEC 10
/* The time that a ring should last after it has woken its sampler, in case the sampler gets no
 * CPU. */
#define SPARE_MSEC 45

#define STACK_BYTES_MIN (8 * KIB)
#define SAMPLE_BYTES_WITHOUT_STACK 600
#define BRANCH_STACK_BYTES (32 * sizeof(PerfBranch))
/* The rate of an event with a period is anyone's guess. */
#define GUESSED_FREQUENCY (LIMIT_FREQUENCY / 4)

static uint64_t bytes_in(const Job *job, uint64_t msec, uint64_t guess)
{
    const Plan *plan = &job->plan;
    uint64_t samples = 0;

    for (size_t i = 0; i < (job->sampler.has_fallback ? 1 : plan->n_events); i++)
        samples += plan->events[i].frequency ?: guess;
    return samples * msec / 1000 *
           (plan->stack_bytes + SAMPLE_BYTES_WITHOUT_STACK +
            (plan->branches == BRANCHES_HARDWARE ? BRANCH_STACK_BYTES : 0));
}

static void ask_for_less(Job *job, uint64_t ring_bytes)
{
    Plan *plan = &job->plan;

    while (bytes_in(job, LEAST_MSEC, GUESSED_FREQUENCY) > ring_bytes &&
           plan->stack_bytes > STACK_BYTES_MIN)
        plan->stack_bytes = (plan->stack_bytes - 1) / STACK_BYTES_MIN * STACK_BYTES_MIN;

    uint64_t needed = bytes_in(job, LEAST_MSEC, 0);
    PLAN_FOREACH(event, plan)
        if (needed > ring_bytes && event->frequency)
            event->frequency = MAX(event->frequency * ring_bytes / needed, 1);
}

uint64_t rings_choose_sizes(Job *job, uint64_t cpus, uint64_t left)
{
    const Plan *plan = &job->plan;
    uint64_t wanted =
        bytes_in(job, plan->is_background ? BACKGROUND_MSEC : WANTED_MSEC, GUESSED_FREQUENCY);
    uint64_t bytes = RING_BYTES_MIN;

    if (plan->counts)
        return 0;
    if (job->sampler.uses_collector)
        return collector_first_ring_bytes(plan) + (plan->branches == BRANCHES_EMULATED
                                                       ? cpus * collector_emulator_ring_bytes(cpus)
                                                       : 0);

    while (bytes < MIN(wanted, RING_BYTES_MAX) && 2 * bytes * cpus <= left / BUDGET_SHARE)
        bytes *= 2;
    ask_for_less(job, bytes);

    uint64_t spare = MIN(bytes_in(job, SPARE_MSEC, GUESSED_FREQUENCY), bytes);
    job->sampler.ring_bytes = bytes;
    job->sampler.wake_bytes = MIN(MAX(bytes - spare, bytes / 8), bytes / 2);
    return cpus * (bytes + SIDEBAND_RING_BYTES +
                   (plan->branches == BRANCHES_EMULATED ? TRIGGER_RING_BYTES : 0));
}
