/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/event-sets.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/collector/sideband-rings.h"

/* Makes the program skip the ticks that a clock with the plan's detuning has in surplus. */
static int publish_detuning(const CollectorState *collector, const EventSet *set, uint32_t cpu)
{
    BpfTimer timer = { .skip = plan_surplus_threshold(set->plan) };

    return bpf_map_update_elem(collector->program.timers, &(uint64_t){ PAIR_KEY(set->id, cpu) },
                               &timer, BPF_ANY);
}

static int attach_program(const CollectorState *collector, const EventSet *set, SharedEvent *shared)
{
    uint32_t index = shared->event.index;
    uint32_t flags = event_is_clock(&set->plan->events[index]) ? COOKIE_IS_CLOCK : 0;
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .perf_event.bpf_cookie = PAIR_KEY(set->id, flags | index));

    shared->link =
        bpf_link_create(collector->program.on_tick, shared->event.fd, BPF_PERF_EVENT, &options);
    return MIN(shared->link, 0);
}

/* Timers are connected to the sideband ring too, where the kernel reports their throttling. */
static int connect_event(CollectorState *collector, EventSet *set, SharedEvent *shared)
{
    if (ioctl(shared->event.fd, PERF_EVENT_IOC_ID, &shared->id) < 0)
        return negative_errno();
    map_put_pointer(&collector->sets_by_event_id, shared->id, set);

    int r = set->is_sideband ? 0 : attach_program(collector, set, shared);
    return r ?: sideband_connect(collector, &shared->event);
}

static int open_events(const CollectorState *collector, EventSet *set, uint32_t cpu,
                       OpenEvents *out)
{
    Site site = { set->cgroup_fd < 0 ? SITE_CPU : SITE_CGROUP, set->cgroup_fd, .cpu = (int)cpu };

    if (set->is_sideband) {
        int r = site_open_role(set->plan, &site, ROLE_SIDEBAND, out);
        if (r < 0 || !set->has_doorbell)
            return r;
        return site_open_role(set->plan, &site, ROLE_DOORBELL, out);
    }
    if (set->plan->skips_cpu[cpu])
        return 0;

    plan_detune(set->plan);
    int r = site_open_planned(set->plan, &site, out);
    if (r < 0)
        return r;
    return publish_detuning(collector, set, cpu);
}

static void close_cpu(CollectorState *collector, EventSet *set, uint32_t cpu)
{
    size_t kept = 0;

    VECTOR_FOREACH(shared, &set->events) {
        if (shared->event.cpu != (int)cpu) {
            set->events.items[kept++] = *shared;
            continue;
        }
        map_remove(&collector->sets_by_event_id, shared->id);
        ioctl(shared->event.fd, PERF_EVENT_IOC_DISABLE, 0);
        closep(&shared->link);
        closep(&shared->event.fd);
    }
    set->events.n = kept;
    bpf_map_delete_elem(collector->program.timers, &(uint64_t){ PAIR_KEY(set->id, cpu) });
}

/* A CPU that is offline gets no events, which is no failure. */
static int open_cpu(CollectorState *collector, EventSet *set, uint32_t cpu)
{
    _cleanup_vector_ OpenEvents opened = {};
    size_t first = set->events.n;

    int r = open_events(collector, set, cpu, &opened);
    VECTOR_FOREACH(event, &opened)
        VECTOR_PUSH(&set->events, { .event = *event, .link = -1 });
    for (size_t i = first; i < set->events.n && r == 0; i++)
        r = connect_event(collector, set, &set->events.items[i]);
    VECTOR_FOREACH(event, &opened)
        if (r == 0 && event->needs_enabling && ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            r = negative_errno();

    if (r < 0)
        close_cpu(collector, set, cpu);
    return r == -ENODEV ? 0 : r;
}

static void event_set_free(CollectorState *collector, EventSet *set)
{
    while (set->events.n > 0)
        close_cpu(collector, set, (uint32_t)set->events.items[0].event.cpu);
    LIST_REMOVE(set, link);
    if (collector->member_sideband == set)
        collector->member_sideband = NULL;
    closep(&set->cgroup_fd);
    vector_free(&set->events);
    vector_free(&set->users);
    vector_free(&set->key);
    free(set->plan);
    free(set);
}

/* Takes over the plan and the key of MODEL. */
static int event_set_open(CollectorState *collector, const EventSet *model, int cgroup_fd,
                          EventSet **ret)
{
    EventSet *set = NEW(EventSet);

    *set = *model;
    set->id = ++collector->last_set_id;
    set->cgroup_fd = cgroup_fd < 0 ? -1 : fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 0);
    int r = cgroup_fd >= 0 && set->cgroup_fd < 0 ? negative_errno() : 0;

    LIST_INSERT_HEAD(&collector->event_sets, set, link);
    VECTOR_FOREACH(cpu, &collector->present_cpus)
        r = r ?: open_cpu(collector, set, *cpu);
    if (r < 0) {
        event_set_free(collector, set);
        return r;
    }

    *ret = set;
    return 0;
}

/* Tells the program which system-wide recordings take every sample of a timer set. */
static int publish_scopes(const CollectorState *collector, const EventSet *set)
{
    BpfScopes scopes = {};
    size_t n = 0;

    VECTOR_FOREACH(user, &set->users)
        if ((*user)->is_system_wide)
            scopes.ids[n++] = (*user)->id;
    if (n > 0)
        return bpf_map_update_elem(collector->program.scopes, &set->id, &scopes, BPF_ANY);

    bpf_map_delete_elem(collector->program.scopes, &set->id);
    return 0;
}

void event_set_release(CollectorState *collector, EventSet *set,
                       const CollectedRecording *recording)
{
    if (!set)
        return;

    VECTOR_FOREACH(user, &set->users)
        if (*user == recording)
            *user = set->users.items[--set->users.n];
    if (!set->is_sideband && recording->is_system_wide)
        publish_scopes(collector, set);
    else if (!set->is_sideband)
        bpf_map_delete_elem(collector->program.subscriptions,
                            &(uint64_t){ PAIR_KEY(set->id, recording->id) });
    if (set->users.n == 0)
        event_set_free(collector, set);
}

static void make_timer_key(const Plan *plan, Buffer *key)
{
    buffer_append_varint(key, plan->n_events);
    for (uint32_t i = 0; i < plan->n_events; i++)
        for (uint32_t kind = 0; kind < MAX(plan->n_kinds, 1); kind++) {
            struct perf_event_attr attr = plan_event_attr(plan, i, kind);

            buffer_append(key, &attr, sizeof attr);
            buffer_append_varint(key, plan->events[i].leader);
            buffer_append_varint(key, plan->events[i].codes[kind].exists);
        }
    if (memchr(plan->skips_cpu, true, sizeof plan->skips_cpu))
        buffer_append(key, plan->skips_cpu, sizeof plan->skips_cpu);
}

static bool has_room_for(const EventSet *set, const CollectedRecording *recording)
{
    size_t n_system_wide = 0;

    VECTOR_FOREACH(user, &set->users)
        n_system_wide += (*user)->is_system_wide;
    return !recording->is_system_wide || n_system_wide < SCOPES_MAX;
}

static EventSet *find_timers(const CollectorState *collector, const CollectedRecording *recording,
                             uint64_t cgroup_id, const Buffer *key)
{
    EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link)
        if (!set->is_sideband && set->cgroup_id == cgroup_id && set->key.n == key->n &&
            memcmp(set->key.items, key->items, key->n) == 0 && has_room_for(set, recording))
            return set;
    return NULL;
}

static bool is_used_by_account(const EventSet *set, uid_t account)
{
    VECTOR_FOREACH(user, &set->users)
        if (!(*user)->is_system_wide && (*user)->client.account == account)
            return true;
    return false;
}

/* A timer interrupts every task in its cgroup, so each account has a limit there. */
static bool exceeds_shared_rate(const CollectorState *collector,
                                const CollectedRecording *recording, uint64_t cgroup_id)
{
    uint64_t rate = plan_interrupt_rate(recording->timer_plan);
    const EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link)
        if (!set->is_sideband && set->cgroup_id == cgroup_id &&
            is_used_by_account(set, recording->client.account))
            rate += plan_interrupt_rate(set->plan);
    return !recording->is_system_wide && rate > LIMIT_SHARED_RATE;
}

/* A timer takes two descriptors on each CPU. A quarter of the limit on descriptors is left for
 * other uses. */
void timers_init(CollectorState *collector)
{
    struct rlimit files = {};

    getrlimit(RLIMIT_NOFILE, &files);
    collector->timer_capacity =
        MIN(files.rlim_cur / 4 * 3 / 2 / MAX(collector->cpus.n, 1), PER_CPU_ENTRIES);
}

/* An account may hold only so many timers that as many again are left for other accounts. */
static bool exceeds_share_of_events(const CollectorState *collector,
                                    const CollectedRecording *recording)
{
    uint64_t own = recording->timer_plan->n_events, of_others = 0;
    const EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link) {
        if (set->is_sideband)
            continue;
        if (is_used_by_account(set, recording->client.account))
            own += set->plan->n_events;
        else
            of_others += set->plan->n_events;
    }
    return !recording->is_system_wide && 2 * own + of_others > collector->timer_capacity;
}

static int subscribe(const CollectorState *collector, const EventSet *set,
                     const CollectedRecording *recording)
{
    if (recording->is_system_wide)
        return publish_scopes(collector, set);
    return bpf_map_update_elem(collector->program.subscriptions,
                               &(uint64_t){ PAIR_KEY(set->id, recording->id) }, &(uint32_t){ 0 },
                               BPF_ANY);
}

int timers_acquire(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id,
                   int cgroup_fd, EventSet **ret)
{
    _cleanup_vector_ Buffer key = {};

    make_timer_key(recording->timer_plan, &key);
    EventSet *set = find_timers(collector, recording, cgroup_id, &key);
    if (!set) {
        if (exceeds_shared_rate(collector, recording, cgroup_id))
            return -E2BIG;
        if (exceeds_share_of_events(collector, recording))
            return -EDQUOT;

        EventSet model = { .cgroup_id = cgroup_id,
                           .plan = plan_copy(recording->timer_plan),
                           .key = TAKE_VALUE(key, (Buffer){}) };
        int r = event_set_open(collector, &model, cgroup_fd, &set);
        if (r < 0)
            return r;
    }

    VECTOR_PUSH(&set->users, recording);
    int r = subscribe(collector, set, recording);
    if (r < 0) {
        event_set_release(collector, set, recording);
        return r;
    }

    *ret = set;
    return 0;
}

int sideband_acquire(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id,
                     int cgroup_fd, EventSet **ret)
{
    bool wants_doorbell = !recording->timer_plan->is_background;
    EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link)
        if (set->is_sideband && set->is_system_wide && recording->is_system_wide &&
            set->cgroup_id == cgroup_id && set->has_doorbell == wants_doorbell)
            break;
    if (!set) {
        EventSet model = { .is_sideband = true,
                           .is_system_wide = recording->is_system_wide,
                           .has_doorbell = wants_doorbell,
                           .cgroup_id = cgroup_id,
                           .plan = plan_copy(recording->timer_plan) };
        int r = event_set_open(collector, &model, cgroup_fd, &set);
        if (r < 0)
            return r;
    }

    VECTOR_PUSH(&set->users, recording);
    *ret = set;
    return 0;
}

void event_sets_reopen_cpu(CollectorState *collector, uint32_t cpu)
{
    EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link) {
        close_cpu(collector, set, cpu);

        int r = open_cpu(collector, set, cpu);
        if (r < 0 && r != -ENOENT)
            log_warning("CPU %u is online, and cannot be profiled: %s", cpu, strerror(-r));
        VECTOR_FOREACH(user, &set->users)
            (*user)->gaps++;
    }
}

void timers_vary(CollectorState *collector, uint32_t id, uint32_t cpu)
{
    EventSet *set;

    LIST_FOREACH(set, &collector->event_sets, link)
        if (set->id == id)
            break;
    if (!set)
        return;

    plan_detune(set->plan);
    publish_detuning(collector, set, cpu);
    VECTOR_FOREACH(shared, &set->events) {
        uint32_t index = shared->event.index;

        if (shared->event.cpu == (int)cpu && event_is_clock(&set->plan->events[index]))
            ioctl(shared->event.fd, PERF_EVENT_IOC_PERIOD,
                  &(uint64_t){ plan_event_attr(set->plan, index, 0).sample_period });
    }
}

void timers_read(const EventSet *set, uint32_t index, Reading *sum)
{
    VECTOR_FOREACH(shared, &set->events) {
        Reading reading = {};

        if (shared->event.index != index || read(shared->event.fd, &reading, sizeof reading) <= 0)
            continue;
        sum->value += reading.value;
        sum->enabled += reading.enabled;
        sum->running += reading.running;
    }
}

uint64_t sideband_take_lost(EventSet *set, uint32_t cpu)
{
    VECTOR_FOREACH(shared, &set->events) {
        OpenEvent *event = &shared->event;
        uint64_t before = event->last.lost;

        if (event->cpu == (int)cpu && event->role == ROLE_SIDEBAND &&
            read(event->fd, &event->last, sizeof event->last) > 0)
            return event->last.lost - before;
    }
    return 0;
}
