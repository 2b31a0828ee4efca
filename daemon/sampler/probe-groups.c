/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/probe-groups.h"

#include <sched.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/site.h"

/* A few turns, if others' events are being multiplexed. */
#define TIMEOUT_NSEC (30 * NSEC_PER_MSEC)

typedef struct Trial {
    const Plan *plan;
    uint64_t group; /* that is on trial, of which each try takes a part */
    IdVector cpus;  /* one of each kind of core */
    int our_cpu;    /* or -1 if we cannot stay on one */
} Trial;

static bool has_run(const OpenEvent *leader)
{
    uint64_t deadline = monotonic_nsec() + TIMEOUT_NSEC;
    Reading reading = {};

    while (read(leader->fd, &reading, sizeof reading) > 0 && reading.running == 0 &&
           monotonic_nsec() < deadline)
        continue;
    return reading.running > 0;
}

static bool runs(const Trial *trial, uint64_t members)
{
    const Plan *plan = trial->plan;
    Site site = { plan->is_system_wide ? SITE_CPU : SITE_TASK, 0, .cpu = trial->our_cpu };
    _cleanup_(open_events_done) OpenEvents open = {};

    for (size_t i = 0; i < plan->n_events; i++)
        if (plan->events[i].modifiers.is_pinned && plan->events[i].status == EVENT_USABLE &&
            !(trial->group & EVENT_BIT(i)))
            site_open_group(plan, &site, EVENT_BIT(i), &open);

    size_t leader = open.n;
    if (site_open_group(plan, &site, members, &open) < 0 || open.n == leader)
        return true;

    VECTOR_FOREACH(event, &open)
        if (event->needs_enabling)
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
    return has_run(&open.items[leader]);
}

static GroupSchedule try_group(const Trial *trial, uint64_t members)
{
    VECTOR_FOREACH(cpu, &trial->cpus) {
        _cleanup_(open_events_done) OpenEvents open = {};

        if (site_open_group(trial->plan, &(Site){ SITE_TASK, 0, .cpu = (int)*cpu }, members,
                            &open) < 0)
            return GROUP_TOO_LARGE;
    }
    return trial->our_cpu < 0 || runs(trial, members) ? GROUP_RUNS : GROUP_STARVES;
}

static void print_part(FILE *out, const Plan *plan, uint64_t members, bool is_first)
{
    bool is_group = __builtin_popcountll(members) > 1;
    const char *separator = "";

    fprintf(out, "%s%s", is_first ? "" : ",", is_group ? "{" : "");
    for (size_t i = 0; i < plan->n_events; i++)
        if (members & EVENT_BIT(i))
            fprintf(out, "%s%s", TAKE_VALUE(separator, ","), plan->events[i].text);
    fputs(is_group ? "}" : "", out);
}

/* Neighbours stay together, as people write the two sides of a ratio next to each other. */
static void print_grouping(FILE *out, const Trial *trial)
{
    uint64_t part = 0;
    bool is_first = true;

    for (size_t i = 0; i < trial->plan->n_events; i++) {
        if (!(trial->group & EVENT_BIT(i)))
            continue;
        if (part && try_group(trial, part | EVENT_BIT(i)) != GROUP_RUNS)
            print_part(out, trial->plan, TAKE_VALUE(part, 0), TAKE_VALUE(is_first, false));
        part |= EVENT_BIT(i);
    }
    print_part(out, trial->plan, part, is_first);
}

static char *explain(const Trial *trial, GroupSchedule schedule)
{
    char *text = NULL;
    size_t size;
    FILE *out = MUST(open_memstream(&text, &size));

    fprintf(out,
            "a group runs whole or not at all, and this one of %d events needs more counters than ",
            __builtin_popcountll(trial->group));
    if (schedule == GROUP_TOO_LARGE)
        fputs("the processor has for them", out);
    else
        fprintf(out, "are free: %spinned events or other profilers hold the rest",
                machine_sysctl("kernel/nmi_watchdog") > 0 ? "the NMI watchdog, " : "");
    fputs("; these take turns instead: -e '", out);
    print_grouping(out, trial);
    fputc('\'', out);
    fclose(out);
    return MUST(text);
}

static void choose_cpus(Trial *trial)
{
    _cleanup_vector_ IdVector online = {};
    bool has_kind[CORE_KINDS_MAX] = {};

    machine_cpus("online", &online);
    VECTOR_FOREACH(cpu, &online)
        if (!trial->plan->skips_cpu[*cpu] &&
            !TAKE_VALUE(has_kind[trial->plan->kind_of_cpu[*cpu]], true))
            VECTOR_PUSH(&trial->cpus, *cpu);
}

GroupSchedule probe_group_schedule(const Plan *plan, uint64_t members, char **ret_reason)
{
    Trial trial = { .plan = plan, .group = members, .our_cpu = sched_getcpu() };
    cpu_set_t before, here = {};

    if (!plan_needs_counters(plan, members))
        return GROUP_RUNS;

    CPU_SET(trial.our_cpu, &here);
    if (sched_getaffinity(0, sizeof before, &before) < 0 ||
        sched_setaffinity(0, sizeof here, &here) < 0)
        trial.our_cpu = -1;
    choose_cpus(&trial);

    GroupSchedule schedule = try_group(&trial, members);
    if (schedule != GROUP_RUNS)
        *ret_reason = explain(&trial, schedule);

    if (trial.our_cpu >= 0)
        sched_setaffinity(0, sizeof before, &before);
    vector_free(&trial.cpus);
    return schedule;
}
