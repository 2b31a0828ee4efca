/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/policy/always-on.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/server/base/timer.h"
#include "daemon/server/policy/admission.h"
#include "daemon/server/run/start.h"

#define LEAD_NSEC (5 * NSEC_PER_SEC)
#define RETRY_NSEC NSEC_PER_SEC

#define HURRIED_LEAD_NSEC NSEC_PER_SEC

/* Shares of always_on_size, in sixteenths. A slice hands over at PARTS_OF_A_SLICE, and is truncated
 * at PARTS_OF_A_SLICE_MAX. */
#define PARTS 16
#define PARTS_OF_A_SLICE 1
#define PARTS_OF_A_SLICE_MAX 3
#define PARTS_OF_THE_FINISHED 12

static void schedule(AlwaysOn *self, uint64_t nsec)
{
    timer_set(self->timer, nsec / NSEC_PER_USEC);
}

static void fail(AlwaysOn *self, const Error *error)
{
    if (!streq(self->failure.message, error->message))
        log_warning("always-on profiling waits: %s", error->message);
    self->failure = *error;
    schedule(self, RETRY_NSEC);
}

static void keep_to_budget(AlwaysOn *self)
{
    uint64_t budget = self->supervisor->config->always_on_size, count, bytes, pinned, id;
    sqlite3 *catalog = self->supervisor->store->catalog;

    while (catalog_usage(catalog, ALWAYS_ON_UID, &count, &bytes) == 0 &&
           catalog_kept_bytes(catalog, ALWAYS_ON_UID, "[]", &pinned) == 0 &&
           bytes - pinned > budget / PARTS * PARTS_OF_THE_FINISHED &&
           catalog_oldest_removable(catalog, ALWAYS_ON_UID, "[]", INT64_MAX, &id) == 0 &&
           store_delete_unless_pinned(self->supervisor->store, id) >= 0)
        continue;
}

static void start_slice(int fd, short what, void *userdata)
{
    AlwaysOn *self = userdata;
    const Config *config = self->supervisor->config;

    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    Error error;

    keep_to_budget(self);
    if (self->supervisor->is_stopping || !config->always_on)
        return;

    /* A hardware event would keep a counter from every group on the machine. */
    StartSpec spec = { .is_system_wide = true,
                       .cgroup = *config->always_on_cgroup ? config->always_on_cgroup : NULL,
                       .events = "cpu-clock",
                       .frequency = config->always_on_frequency,
                       .duration_usec = config->always_on_slice };

    int r = admit_slice(self->supervisor, &spec, &request, &error);
    if (r == 0) {
        request.job->sampler.begin_nsec = self->end_nsec;
        request.begin_usec = self->end_usec;
        request.job->recorder.size_limit =
            MIN(config->recording_size, config->always_on_size / PARTS * PARTS_OF_A_SLICE_MAX);
        r = run_start(self->supervisor, &request, &self->newest, &error);
    }
    if (r < 0)
        fail(self, &error);
}

void always_on_reconfigure(AlwaysOn *self, const Config *old)
{
    const Config *now = self->supervisor->config;
    Run *run;

    if (now->always_on == old->always_on && streq(now->always_on_cgroup, old->always_on_cgroup) &&
        now->always_on_frequency == old->always_on_frequency &&
        now->always_on_slice == old->always_on_slice)
        return;

    *self = (AlwaysOn){ .supervisor = self->supervisor, .timer = self->timer };
    LIST_FOREACH(run, &self->supervisor->runs, link)
        if (run->info.is_always_on)
            run_stop(run);
    schedule(self, 0);
}

static void plan_successor(AlwaysOn *self, const Run *run)
{
    uint64_t length = self->supervisor->config->always_on_slice * NSEC_PER_USEC,
             now = monotonic_nsec();

    if (!self->end_nsec || *self->failure.message)
        log_info("always-on profiling runs");
    self->failure.message[0] = '\0';
    self->end_nsec = run->job->recorder.start_nsec + length;
    self->end_usec = run->info.started_usec + self->supervisor->config->always_on_slice;
    schedule(self, MAX(self->end_nsec - MIN(LEAD_NSEC, length / 2), now) - now);
}

/* The slice before it has ended early, perhaps because their cgroup is gone. */
static void replace_waiting_successor(AlwaysOn *self)
{
    uint64_t now = monotonic_nsec();

    if (!self->newest || self->newest->phase != RUN_RECORDING ||
        self->newest->job->recorder.start_nsec <= now)
        return;

    self->end_nsec = now;
    run_stop(TAKE_PTR(self->newest));
    schedule(self, 0);
}

static bool is_another_recording(const AlwaysOn *self, const Run *slice)
{
    const Run *run;

    LIST_FOREACH(run, &self->supervisor->runs, link)
        if (run != slice && run->info.is_always_on && run->phase == RUN_RECORDING)
            return true;
    return false;
}

/* A slice that has used its part of the budget hands over early. */
static void handle_commit(AlwaysOn *self, Run *run)
{
    uint64_t start = run->job->recorder.start_nsec, end = monotonic_nsec() + HURRIED_LEAD_NSEC;

    if (run != self->newest ||
        run->committed_bytes <
            self->supervisor->config->always_on_size / PARTS * PARTS_OF_A_SLICE ||
        end < start + HURRIED_LEAD_NSEC || end >= self->end_nsec)
        return;

    self->end_nsec = end;
    self->end_usec = run->info.started_usec + (end - start) / NSEC_PER_USEC;
    helper_send(run->sampler, &(SamplerCommand){ .type = SAMPLER_END_AT, .time = end },
                sizeof(SamplerCommand), -1);
    schedule(self, 0);
}

static void handle_phase(AlwaysOn *self, Run *run)
{
    if (run->phase == RUN_ENDED && run->info.ended_usec == run->info.started_usec)
        store_delete(self->supervisor->store, run->info.id);
    if (run->phase == RUN_ENDED)
        keep_to_budget(self);
    if (run != self->newest) {
        if (run->phase > RUN_RECORDING && run->info.id)
            replace_waiting_successor(self);
        return;
    }

    if (run->phase == RUN_RECORDING) {
        plan_successor(self, run);
        /* The slice before it may have ended while this one was starting. */
        if (!is_another_recording(self, run))
            replace_waiting_successor(self);
        return;
    }

    self->newest = NULL;
    if (run->phase == RUN_FAILED) {
        fail(self, &run->error);
        return;
    }

    /* The slice is closing ahead of its successor. One that ends at once must not make us spin. */
    uint64_t age = monotonic_nsec() - MIN(monotonic_nsec(), run->job->recorder.start_nsec);
    self->end_nsec = run->job->recorder.start_nsec;
    schedule(self, RETRY_NSEC - MIN(RETRY_NSEC, age));
}

static void observe(Run *run, RunEvent event, void *userdata)
{
    if (run->info.is_always_on && event == RUN_CHANGED_PHASE)
        handle_phase(userdata, run);
    else if (run->info.is_always_on && event == RUN_COMMITTED)
        handle_commit(userdata, run);
}

void always_on_init(AlwaysOn *self, Supervisor *supervisor)
{
    *self = (AlwaysOn){ .supervisor = supervisor,
                        .timer = MUST(evtimer_new(supervisor->base, start_slice, self)) };
    supervisor_observe(supervisor, (RunObserver){ observe, self });
    schedule(self, 0);
}

void always_on_done(AlwaysOn *self)
{
    if (self->timer)
        event_free(TAKE_PTR(self->timer));
}
