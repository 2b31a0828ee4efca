/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/site.h"

#include "common/base/io.h"
#include "daemon/shared/machine.h"

void open_events_truncate(OpenEvents *events, size_t mark)
{
    while (events->n > mark)
        closep(&events->items[--events->n].fd);
}

void open_events_done(OpenEvents *events)
{
    open_events_truncate(events, 0);
    vector_free(events);
}

/* Returns the descriptor. */
static int open_one(const Site *site, struct perf_event_attr attr, int leader_fd, OpenEvent event,
                    OpenEvents *out)
{
    /* The kernel checks a group's size only for members that are enabled. */
    attr.disabled = leader_fd < 0;
    attr.enable_on_exec = attr.disabled && site->waits_for_exec;
    attr.inherit = site->kind == SITE_TASK && !site->is_one_thread && event.role != ROLE_ANCHOR;

    event.fd = perf_open(&attr, site->kind == SITE_CPU ? -1 : site->target, site->cpu, leader_fd,
                         site->kind == SITE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    event.cpu = site->cpu;
    event.needs_enabling = attr.disabled && !attr.enable_on_exec && event.role != ROLE_ANCHOR;
    if (event.fd >= 0)
        VECTOR_PUSH(out, event);
    return event.fd;
}

int site_open_role(const Plan *plan, const Site *site, EventRole role, OpenEvents *out)
{
    int fd = open_one(site, plan_role_attr(plan, role), -1, (OpenEvent){ .role = role }, out);

    return MIN(fd, 0);
}

int site_open_group(const Plan *plan, const Site *site, uint64_t members, OpenEvents *out)
{
    uint32_t kind = site->cpu == ALL_CPUS ? 0 : plan->kind_of_cpu[site->cpu];
    int leader_fd = -1;

    for (uint32_t i = 0; i < plan->n_events; i++) {
        if (!(members & EVENT_BIT(i)) || !plan->events[i].codes[kind].exists)
            continue;

        struct perf_event_attr attr = plan_event_attr(plan, i, kind);
        attr.pinned = leader_fd < 0 && plan_is_pinned(plan, members);
        int fd =
            open_one(site, attr, leader_fd, (OpenEvent){ .role = ROLE_PLANNED, .index = i }, out);
        if (fd < 0)
            return fd;
        if (leader_fd < 0)
            leader_fd = fd;
    }
    return 0;
}

int site_open_planned(const Plan *plan, const Site *site, OpenEvents *out)
{
    uint64_t opened = 0;
    int r = 0;

    for (size_t i = 0; i < plan->n_events && r == 0; i++) {
        uint64_t members = plan_group_of(plan, i) & ~opened;

        r = members ? site_open_group(plan, site, members, out) : 0;
        opened |= members;
    }
    return r ?: plan->counts ? site_open_role(plan, site, ROLE_CLOCK, out) : 0;
}

int site_open_cpu(const Plan *plan, int cgroup_fd, uint32_t cpu, OpenEvents *out)
{
    Site site = { cgroup_fd < 0 ? SITE_CPU : SITE_CGROUP, cgroup_fd, .cpu = (int)cpu };

    /* A task can map its code on a CPU that is not sampled. */
    int r = plan->counts ? 0 : site_open_role(plan, &site, ROLE_SIDEBAND, out);
    if (r == 0 && !plan->counts && !plan->is_background)
        r = site_open_role(plan, &site, ROLE_DOORBELL, out);
    return r < 0 || plan->skips_cpu[cpu] ? r : site_open_planned(plan, &site, out);
}
