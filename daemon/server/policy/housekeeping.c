/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/policy/housekeeping.h"

#include "common/base/alloc.h"
#include "daemon/server/run/run.h"

#define PERIOD_SECONDS 1
/* The period while only always-on profiling runs. */
#define BACKGROUND_PERIOD_SECONDS 5

static void do_housekeeping(int fd, short what, void *userdata)
{
    Housekeeping *housekeeping = userdata;
    Supervisor *supervisor = housekeeping->supervisor;
    Run *run;

    runs_refresh_symbols(supervisor);
    helper_limits_check(&housekeeping->limits, supervisor);
    LIST_FOREACH(run, &supervisor->runs, link)
        if (run->info.id && !run->info.is_always_on && !run->use.is_idle) {
            run->info.bytes = run_stored_bytes(run);
            retention_wake(housekeeping->retention);
        }
    if (LIST_EMPTY(&supervisor->runs))
        event_del(housekeeping->timer);
}

static void observe(Run *changed, RunEvent event, void *userdata)
{
    Housekeeping *housekeeping = userdata;
    time_t seconds = BACKGROUND_PERIOD_SECONDS;
    const Run *run;

    if (event != RUN_WAS_ADDED && event != RUN_WAS_REMOVED)
        return;

    LIST_FOREACH(run, &housekeeping->supervisor->runs, link)
        if (!run->info.is_always_on)
            seconds = PERIOD_SECONDS;
    if (seconds != housekeeping->seconds || !evtimer_pending(housekeeping->timer, NULL))
        evtimer_add(housekeeping->timer, &(struct timeval){ .tv_sec = seconds });
    housekeeping->seconds = seconds;
}

void housekeeping_init(Housekeeping *housekeeping, Supervisor *supervisor, Retention *retention)
{
    *housekeeping = (Housekeeping){ .supervisor = supervisor, .retention = retention };
    housekeeping->timer =
        MUST(event_new(supervisor->base, -1, EV_PERSIST, do_housekeeping, housekeeping));
    supervisor_observe(supervisor, (RunObserver){ observe, housekeeping });
}

void housekeeping_done(Housekeeping *housekeeping)
{
    if (housekeeping->timer)
        event_free(TAKE_PTR(housekeeping->timer));
    helper_limits_done(&housekeeping->limits);
}
