/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/hotplug.h"

#include <xxhash.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/shared/machine.h"

/* A CPU is listed as online shortly before it takes events. */
#define RETRY_NSEC (100 * NSEC_PER_MSEC)
#define RETRY_AFTER_FAILURE_NSEC (10 * NSEC_PER_SEC)
#define NEVER UINT64_MAX

static uint64_t hash_online_cpus(const Hotplug *hotplug)
{
    char text[4096];
    ssize_t n = pread(hotplug->online_fd, text, sizeof text, 0);

    return n > 0 ? XXH3_64bits(text, n) : 0;
}

/* Once it has been read, a file in sysfs polls as ready only when it is removed. */
static void take_token(Hotplug *hotplug, uint32_t cpu)
{
    _cleanup_free_ char *path = must_asprintf(CPU_DIRECTORY "/cpu%u/topology/core_id", cpu);
    struct pollfd *token = &hotplug->tokens.items[cpu];
    char text[16];

    closep(&token->fd);
    token->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (token->fd >= 0 && read(token->fd, text, sizeof text) < 0)
        closep(&token->fd);
}

void hotplug_init(Hotplug *hotplug, Events *events)
{
    *hotplug = (Hotplug){ .events = events,
                          .online_fd = open(CPU_DIRECTORY "/online", O_RDONLY | O_CLOEXEC),
                          .next_repair = NEVER };
    hotplug->online_hash = hash_online_cpus(hotplug);

    while (hotplug->tokens.n <= events->possible.items[events->possible.n - 1])
        VECTOR_PUSH(&hotplug->tokens, { .fd = -1, .events = POLLPRI });
    VECTOR_EXTEND(&hotplug->is_served, hotplug->tokens.n);
    VECTOR_FOREACH(cpu, &events->online)
        take_token(hotplug, *cpu);
}

void hotplug_begin(Hotplug *hotplug)
{
    _cleanup_vector_ IdVector online = {};

    VECTOR_FOREACH(event, &hotplug->events->open)
        if (event->role == ROLE_SIDEBAND || (event->role == ROLE_CLOCK && event->cpu != ALL_CPUS))
            hotplug->is_served.items[event->cpu] = true;

    machine_cpus("online", &online);
    VECTOR_FOREACH(cpu, &online)
        if (*cpu < hotplug->is_served.n && !hotplug->is_served.items[*cpu]) {
            hotplug->changes++;
            hotplug->next_repair = 0;
        }
}

void hotplug_notice(Hotplug *hotplug)
{
    uint64_t hash = hash_online_cpus(hotplug);

    if (TAKE_VALUE(hotplug->online_hash, hash) != hash || hash == 0 ||
        poll(hotplug->tokens.items, hotplug->tokens.n, 0) > 0) {
        hotplug->changes++;
        hotplug->next_repair = 0;
    }
}

static void give_up_cpu(Hotplug *hotplug, uint32_t cpu)
{
    events_retire_cpu(hotplug->events, cpu);
    closep(&hotplug->tokens.items[cpu].fd);
    hotplug->is_served.items[cpu] = false;
}

void hotplug_repair(Hotplug *hotplug, uint64_t now)
{
    _cleanup_vector_ IdVector online = {};

    if (now < hotplug->next_repair || hotplug->is_asking || machine_cpus("online", &online) < 0)
        return;

    hotplug->next_repair = NEVER;
    poll(hotplug->tokens.items, hotplug->tokens.n, 0);
    for (uint32_t cpu = 0; cpu < hotplug->tokens.n; cpu++) {
        bool is_online = cpu_list_has(&online, cpu);

        if (hotplug->tokens.items[cpu].revents || (hotplug->is_served.items[cpu] && !is_online))
            give_up_cpu(hotplug, cpu);
        if (!is_online || hotplug->is_served.items[cpu] || hotplug->is_asking)
            continue;

        SamplerMessage message = { .type = SAMPLER_WANTS_CPU, .cpu = cpu };
        take_token(hotplug, cpu);
        hotplug->is_asking = message_send_blocking(FD_CONTROL, &message, sizeof message, -1) == 0;
    }
}

void hotplug_take_answer(Hotplug *hotplug, const SamplerCommand *command, uint64_t now)
{
    uint32_t cpu = (uint32_t)command->event.cpu;

    if (command->type == SAMPLER_ADOPT) {
        int r = events_adopt(hotplug->events, &command->event);
        hotplug->failure = hotplug->failure ?: r;
        return;
    }

    int r = TAKE_VALUE(hotplug->failure, 0) ?: command->error ?: events_enable(hotplug->events);
    hotplug->is_asking = false;
    hotplug->is_served.items[cpu] = true;
    hotplug->changes++;
    hotplug->next_repair = 0;
    if (r == 0)
        return;

    give_up_cpu(hotplug, cpu);
    hotplug->next_repair = now + (r == -ENODEV ? RETRY_NSEC : RETRY_AFTER_FAILURE_NSEC);
    if (r != -ENODEV)
        log_warning("CPU %u is online, and cannot be profiled: %s", cpu, strerror(-r));
}
