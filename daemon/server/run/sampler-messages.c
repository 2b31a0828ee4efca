/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/sampler-messages.h"

#include "daemon/server/plan/pmu.h"

/* The sampler has no privileges left, so it gets only the events that it already had on other
 * CPUs. */
static void open_cpu(Run *run, uint32_t cpu)
{
    _cleanup_(open_events_done) OpenEvents events = {};
    Plan *plan = &run->job->plan;
    SamplerCommand done = { .type = SAMPLER_CPU_DONE, .event.cpu = (int)cpu };
    CorePmus pmus;

    if (!plan->is_system_wide || run->job->sampler.uses_collector)
        return;

    pmus_read(PMU_DIRECTORY, &pmus);
    if (pmus.n == plan->n_kinds)
        pmus_place_cpus(&pmus, plan);

    done.error =
        site_open_cpu(plan, run->job->sampler.has_cgroup ? run->cgroup_fd : -1, cpu, &events);
    VECTOR_FOREACH(event, &events)
        if (done.error == 0)
            done.error = helper_send(run->sampler,
                                     &(SamplerCommand){ .type = SAMPLER_ADOPT, .event = *event },
                                     sizeof done, event->fd);
    helper_send(run->sampler, &done, sizeof done, -1);
}

static void take_counts(Run *run, const SamplerMessage *message)
{
    size_t most = (size_t)run->job->plan.n_events * (CPU_NUMBER_MAX + 1);

    for (size_t i = 0; i < MIN(message->n_counts, LIMIT_EVENTS) && run->next_counts.n < most; i++)
        VECTOR_PUSH(&run->next_counts, message->counts[i]);
    if (!message->is_last)
        return;

    vector_free(&run->counts);
    run->counts = TAKE_VALUE(run->next_counts, (CountRows){});
    waiters_wake(&run->watchers, run);
}

static void take_pause(Run *run, const SamplerMessage *message)
{
    run->info.is_paused = message->is_paused;
    run->n_pause_commands_done = message->n_pause_commands;
    waiters_wake(&run->waiters, run);
}

int sampler_message_receive(Run *run, int socket)
{
    SamplerMessage message;

    int r = message_receive(socket, &message, sizeof message, NULL);
    if (r > 0 && message.type == SAMPLER_WANTS_CPU && message.cpu <= CPU_NUMBER_MAX)
        open_cpu(run, message.cpu);
    else if (r > 0 && message.type == SAMPLER_COUNTS)
        take_counts(run, &message);
    else if (r > 0 && message.type == SAMPLER_PAUSED)
        take_pause(run, &message);
    else if (r > 0 && message.type == SAMPLER_ENDED)
        run_stop(run);
    else if (r > 0 && message.type == SAMPLER_LOST_MEMBER)
        run_end_at_limit(run, RECORDING_INTERRUPTED, LIMIT_NAME_TIMERS);
    else if (r > 0 && message.type == SAMPLER_RESIZED && run->job->sampler.uses_collector)
        run_set_sampler_ring(run, MIN(message.ring_bytes, SAMPLER_RING_BYTES_MAX));
    return r;
}
