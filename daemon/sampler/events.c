/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/events.h"

#include <sys/ioctl.h>

#include "common/base/io.h"
#include "daemon/sampler/usage.h"
#include "daemon/shared/machine.h"

int events_init(Events *events, const Job *job, Error *error)
{
    const Plan *plan = &job->plan;
    struct perf_event_attr attr = plan_role_attr(plan, ROLE_SIDEBAND);

    *events = (Events){ .job = job, .plan = plan, .sideband_layout = perf_layout_of(&attr) };
    for (size_t i = 0; i < plan->n_events; i++) {
        attr = plan_event_attr(plan, i, 0);
        events->layouts[i] = perf_layout_of(&attr);
    }

    int r = machine_cpus("online", &events->online)
                ?: machine_cpus("present", &events->present)
                ?: machine_cpus("possible", &events->possible);
    if (r < 0)
        return error_set(error, r, "cannot list the CPUs in " CPU_DIRECTORY ": %m");

    r = channels_init(&events->channels, job, &events->possible, &events->online);
    return r < 0 ? error_set(error, -EIO, "cannot prepare the rings: %s", strerror(-r)) : 0;
}

static int connect_event(Events *events, size_t position)
{
    const OpenEvent *event = &events->open.items[position];
    uint64_t id;

    if (ioctl(event->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return negative_errno();
    map_put(&events->by_id, id, position + 1);
    return channels_connect(&events->channels, event);
}

/* Connects the events opened since MARK to their rings, or closes them after a failure. R is the
 * result of opening them. */
static int connect_since(Events *events, size_t mark, int r)
{
    for (size_t i = mark; i < events->open.n && r == 0; i++)
        r = connect_event(events, i);
    if (r < 0)
        events_close_since(events, mark);
    return r;
}

int events_open_cpus(Events *events, int cgroup_fd)
{
    int r = 0;

    VECTOR_FOREACH(cpu, &events->online) {
        size_t mark = events->open.n;

        /* The CPU has just gone offline. */
        r = r ?: site_open_cpu(events->plan, cgroup_fd, *cpu, &events->open);
        if (r == -ENODEV) {
            events_close_since(events, mark);
            r = 0;
        }
    }
    return connect_since(events, 0, r);
}

/* A task's events can wait for a CPU that is offline, unless its PMU is not known yet. */
static int open_planned_on_each_cpu(Events *events, Site site)
{
    VECTOR_FOREACH(cpu, &events->present) {
        size_t mark = events->open.n;

        site.cpu = (int)*cpu;
        int r = site_open_planned(events->plan, &site, &events->open);
        if (r == 0 && !events->plan->counts)
            r = site_open_role(events->plan, &site, ROLE_DOORBELL, &events->open);
        if (r < 0 && cpu_list_has(&events->online, *cpu))
            return r;
        if (r < 0)
            events_close_since(events, mark);
    }
    return 0;
}

static int open_on(Events *events, const IdVector *cpus, Site site, EventRole role)
{
    int r = 0;

    VECTOR_FOREACH(cpu, cpus) {
        site.cpu = (int)*cpu;
        r = r ?: site_open_role(events->plan, &site, role, &events->open);
    }
    return r;
}

static int open_for_samples(Events *events, Site site)
{
    int r = open_on(events, &events->possible, site, ROLE_SIDEBAND);

    /* The kernel swaps the events of a parent and its child if they are alike. Triggers would then
     * end with that child, and take no new period. One that is not inherited makes them differ. */
    if (r == 0 && events->plan->branches == BRANCHES_EMULATED)
        r = open_on(events, &events->online, site, ROLE_TRIGGER)
                ?: site_open_role(events->plan, &(Site){ SITE_TASK, site.target, .cpu = ALL_CPUS },
                                  ROLE_ANCHOR, &events->open);
    return r ?: open_planned_on_each_cpu(events, site);
}

static int open_for_counts(Events *events, Site site)
{
    /* On a hybrid processor, only a clock on each CPU tells time on another kind of core from time
     * without a counter. */
    bool by_cpu = events->job->sampler.counts_each_cpu || events->plan->n_kinds > 1;

    int r = open_on(events, &(IdVector){ events->online.items, 1, 1 }, site, ROLE_LIFELINE);
    if (r < 0)
        return r;
    return by_cpu ? open_planned_on_each_cpu(events, site)
                  : site_open_planned(events->plan, &site, &events->open);
}

/* The other threads of a process map code for the chosen ones too. */
static int open_for_unchosen_thread(Events *events, pid_t tid)
{
    Site site = { SITE_TASK, tid, .cpu = ALL_CPUS };
    size_t mark = events->open.n;

    if (events->plan->counts)
        return 0;
    return connect_since(events, mark, open_on(events, &events->possible, site, ROLE_MAPPINGS));
}

int events_open_task(Events *events, const Target *target, pid_t tid)
{
    Site site = { SITE_TASK, tid, ALL_CPUS, events->job->sampler.launch, target->threads[0] != 0 };
    size_t mark = events->open.n;

    if (!target_has_thread(target, (uint32_t)tid))
        return open_for_unchosen_thread(events, tid);

    int r = connect_since(
        events, mark, (events->plan->counts ? open_for_counts : open_for_samples)(events, site));
    if (r == 0)
        VECTOR_PUSH(&events->families, { .fd = events->open.items[mark].fd });
    return r;
}

int events_adopt(Events *events, const OpenEvent *event)
{
    VECTOR_PUSH(&events->open, *event);
    return connect_since(events, events->open.n - 1, 0);
}

void events_close_since(Events *events, size_t mark)
{
    for (size_t i = events->open.n; i > mark && events->families.n > 0; i--)
        if (events->families.items[events->families.n - 1].fd == events->open.items[i - 1].fd)
            events->families.n--;
    open_events_truncate(&events->open, mark);
}

static void read_event(const Events *events, OpenEvent *event)
{
    Reading reading = {}, *last = &event->last, *skipped = &event->skipped;

    if (event->fd < 0 || read(event->fd, &reading, sizeof reading) <= 0)
        return;

    update_total(reading.value, events->is_paused, &last->value, &skipped->value);
    update_total(reading.enabled, events->is_paused, &last->enabled, &skipped->enabled);
    update_total(reading.running, events->is_paused, &last->running, &skipped->running);
    last->lost = reading.lost;
}

void events_retire_cpu(Events *events, uint32_t cpu)
{
    VECTOR_FOREACH(event, &events->open)
        if (event->cpu == (int)cpu) {
            read_event(events, event);
            closep(&event->fd);
        }
}

int events_enable(Events *events)
{
    VECTOR_FOREACH(event, &events->open)
        if (TAKE_VALUE(event->needs_enabling, false) && event->fd >= 0 &&
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return negative_errno();
    return 0;
}

/* Sideband stays on to the end. A leader comes ahead of its members, and stops them all at once. */
void events_disable(Events *events)
{
    VECTOR_FOREACH(event, &events->open)
        if (event->role == ROLE_PLANNED || event->role == ROLE_TRIGGER || event->role == ROLE_CLOCK)
            ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

const OpenEvent *events_find(const Events *events, uint64_t id)
{
    uint64_t position = map_get(&events->by_id, id);

    return position > 0 && position <= events->open.n ? &events->open.items[position - 1] : NULL;
}

void events_read(Events *events)
{
    VECTOR_FOREACH(event, &events->open)
        if (event->role != ROLE_DOORBELL && event->role != ROLE_ANCHOR &&
            event->role != ROLE_LIFELINE)
            read_event(events, event);
}

Reading events_sum(const Events *events, EventRole role, uint64_t planned)
{
    Reading sum = {};

    VECTOR_FOREACH(event, &events->open)
        if (event->role == role && (role != ROLE_PLANNED || (planned & EVENT_BIT(event->index)))) {
            sum.value += event->last.value;
            sum.enabled += event->last.enabled;
            sum.running += event->last.running;
            sum.lost += event->last.lost;
        }
    return sum;
}

/* An event that is never multiplexed runs for as long as its tasks do. */
uint64_t events_time(const Events *events)
{
    EventRole role = events->plan->counts ? ROLE_CLOCK : ROLE_SIDEBAND;
    uint64_t nsec = 0;

    VECTOR_FOREACH(event, &events->open)
        if (event->role == role && (event->cpu == ALL_CPUS || !events->plan->skips_cpu[event->cpu]))
            nsec += event->last.running;
    return nsec;
}

bool events_hung_up(Events *events)
{
    return poll(events->families.items, events->families.n, 0) == (int)events->families.n;
}
