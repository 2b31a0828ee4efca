/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/probe-events.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/sampler/probe-groups.h"
#include "daemon/sampler/proc.h"
#include "daemon/shared/machine.h"

/* Takes back *FEATURE, one of the plan's, unless the kernel accepts it. */
static void try_feature(Plan *plan, bool *feature)
{
    *feature = true;

    struct perf_event_attr attr = plan_role_attr(plan, ROLE_SIDEBAND);
    attr.sample_type |= plan->has_cgroup_ids ? PERF_SAMPLE_CGROUP : 0;

    _cleanup_close_ int fd = perf_open(&attr, 0, -1, -1, 0);
    *feature = fd >= 0;
}

/* The kernel's ids are those of whichever hierarchy has this controller. */
static bool perf_has_cgroups_of_version_1(void)
{
    _cleanup_free_ char *text = NULL;

    return read_file_at(AT_FDCWD, "/proc/self/cgroup", &text) == 0 &&
           (strstr(text, "perf_event:") || strstr(text, "perf_event,"));
}

static void try_features(Plan *plan)
{
    if (plan->counts)
        return;

    try_feature(plan, &plan->has_lost_counts); /* since 6.0 */
    if (plan->is_system_wide && !perf_has_cgroups_of_version_1())
        try_feature(plan, &plan->has_cgroup_ids);

    /* Those names start at the machine's root, whatever ours is. */
    plan->has_cgroup_names = plan->has_cgroup_ids && proc_has_first_cgroup_namespace();
}

static int probe_rates(Plan *plan, Error *error)
{
    /* The kernel lowers this by itself when its interrupts take too long. */
    long highest = machine_sysctl("kernel/perf_event_max_sample_rate");

    PLAN_FOREACH(event, plan) {
        if (highest > 0)
            event->frequency = MIN(event->frequency, (uint64_t)highest);
        if (event_is_clock(event) && event->period &&
            event->period < NSEC_PER_SEC / LIMIT_FREQUENCY)
            return error_set(error, -E2BIG,
                             "the period of %s is in nanoseconds, and must be at least %" PRIu64,
                             event->name, NSEC_PER_SEC / LIMIT_FREQUENCY);
    }
    return 0;
}

static void choose_default(Plan *plan)
{
    if (!plan->has_pmu || machine_probe_event(plan, 0) < 0)
        plan->events[0] = plan->events[1];
    plan->n_events = 1;
}

static int probe_event(Plan *plan, size_t index, EventProblems *problems, Error *error)
{
    PlannedEvent *event = &plan->events[index];

    int r = event_traits(event->kind)->is_traced ? 0 : machine_probe_event(plan, index);
    if (r == 0)
        return 0;
    if (machine_explain(plan, index, r, error) == -EPERM)
        return -EOPNOTSUPP;
    if (!plan->counts)
        return error_set(error, -EOPNOTSUPP, "cannot sample %s: %s%s", event->name, error->message,
                         plan->has_pmu || event->is_software ? "" : "; use -e cpu-clock");

    event->status = EVENT_UNSUPPORTED;
    problems->reasons[index] = must_strdup(error->message);
    return 0;
}

static int probe_group(Plan *plan, uint64_t members, EventProblems *problems, Error *error)
{
    _cleanup_free_ char *reason = NULL;

    GroupSchedule schedule = probe_group_schedule(plan, members, &reason);
    if (schedule == GROUP_RUNS)
        return 0;
    if (!plan->counts)
        return error_set(error, -EOPNOTSUPP, "cannot sample the group of %s: %s",
                         plan->events[__builtin_ctzll(members)].name, reason);

    for (size_t i = 0; i < plan->n_events; i++)
        if (members & EVENT_BIT(i)) {
            plan->events[i].status =
                schedule == GROUP_TOO_LARGE ? EVENT_GROUP_TOO_LARGE : EVENT_USABLE;
            problems->reasons[i] = must_strdup(reason);
        }
    return 0;
}

int probe_events(Job *job, EventProblems *ret, Error *error)
{
    Plan *plan = &job->plan;
    uint64_t settled = 0;

    *ret = (EventProblems){};
    try_features(plan);
    if (!job->sampler.uses_collector)
        plan_detune(plan);

    int r = probe_rates(plan, error);
    if (r == 0 && job->sampler.has_fallback)
        choose_default(plan);
    for (size_t i = 0; i < plan->n_events && r == 0; i++)
        r = probe_event(plan, i, ret, error);

    for (size_t i = 0; i < plan->n_events && r == 0; i++) {
        uint64_t members = plan_group_of(plan, i) & ~settled;

        if (__builtin_popcountll(members) > 1)
            r = probe_group(plan, members, ret, error);
        settled |= members;
    }
    return r;
}
