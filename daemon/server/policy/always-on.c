#include "daemon/server/policy/always-on.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/server/run/run.h"

#define LEAD_NSEC (5 * NSEC_PER_SEC)
#define RETRY_NSEC NSEC_PER_SEC

#define HURRIED_LEAD_NSEC NSEC_PER_SEC

/* In sixteenths of the budget. A slice hands over at the first, and is truncated at the second. */
#define PARTS 16
#define PARTS_OF_A_SLICE 1
#define PARTS_OF_A_SLICE_MAX 3
#define PARTS_OF_THE_FINISHED 12

static void schedule(Server *server, uint64_t nsec)
{
    timer_set(server->always_on.timer, nsec / NSEC_PER_USEC);
}

static void fail(Server *server, const Error *error)
{
    AlwaysOn *self = &server->always_on;

    if (!streq(self->failure.message, error->message))
        log_warning("always-on profiling waits: %s", error->message);
    self->failure = *error;
    schedule(server, RETRY_NSEC);
}

static void keep_to_budget(Server *server)
{
    uint64_t budget = server->config.always_on_size, count, bytes, pinned, id;
    sqlite3 *catalog = server->store.catalog;

    while (catalog_usage(catalog, ALWAYS_ON_UID, &count, &bytes) == 0 &&
           catalog_kept_bytes(catalog, ALWAYS_ON_UID, "[]", &pinned) == 0 &&
           bytes - pinned > budget / PARTS * PARTS_OF_THE_FINISHED &&
           catalog_oldest_removable(catalog, ALWAYS_ON_UID, "[]", INT64_MAX, &id) == 0 &&
           store_delete_unless_pinned(&server->store, id) >= 0)
        continue;
}

static void start_slice(int fd, short what, void *userdata)
{
    Server *server = userdata;
    const Config *config = &server->config;
    _cleanup_json_ json_object *parameters = json_new_object();
    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    Error error;

    keep_to_budget(server);
    if (server->is_stopping || !config->always_on)
        return;

    /* A hardware event would keep a counter from every group on the machine. */
    json_set_text(parameters, "events", "cpu-clock");
    json_set_integer(parameters, "frequency", config->always_on_frequency);
    json_set_integer(parameters, "durationUsec", config->always_on_slice);
    json_set_boolean(parameters, "all", true);
    json_set_text(parameters, "cgroup",
                  *config->always_on_cgroup ? config->always_on_cgroup : NULL);

    int r = request_read(server, NULL, parameters, NULL, &request, &error);
    if (r == 0) {
        request.job->sampler.begin_nsec = server->always_on.end_nsec;
        request.job->recorder.size_limit =
            MIN(config->recording_size, config->always_on_size / PARTS * PARTS_OF_A_SLICE_MAX);
        r = run_start(server, &request, &server->always_on.newest, &error);
    }
    if (r < 0)
        fail(server, &error);
}

void always_on_init(Server *server)
{
    server->always_on.timer = MUST(evtimer_new(server->base, start_slice, server));
    schedule(server, 0);
}

void always_on_reconfigure(Server *server, const Config *old)
{
    const Config *now = &server->config;
    Run *run;

    if (now->always_on == old->always_on && streq(now->always_on_cgroup, old->always_on_cgroup) &&
        now->always_on_frequency == old->always_on_frequency &&
        now->always_on_slice == old->always_on_slice)
        return;

    server->always_on = (AlwaysOn){ .timer = server->always_on.timer };
    LIST_FOREACH(run, &server->runs, link)
        if (run->info.is_always_on)
            run_stop(run);
    schedule(server, 0);
}

void always_on_done(Server *server)
{
    if (server->always_on.timer)
        event_free(TAKE_PTR(server->always_on.timer));
}

/* Two readings of the wall clock would leave a gap of microseconds, unless the clock was set. */
uint64_t always_on_start_usec(const Server *server, uint64_t start_nsec, uint64_t usec)
{
    const AlwaysOn *self = &server->always_on;

    return start_nsec == self->end_nsec &&
                   MAX(usec, self->end_usec) - MIN(usec, self->end_usec) < USEC_PER_SEC
               ? self->end_usec
               : usec;
}

static void plan_successor(Server *server, const Run *run)
{
    AlwaysOn *self = &server->always_on;
    uint64_t length = server->config.always_on_slice * NSEC_PER_USEC, now = monotonic_nsec();

    if (!self->end_nsec || *self->failure.message)
        log_info("always-on profiling runs");
    self->failure = (Error){};
    self->end_nsec = run->job->recorder.start_nsec + length;
    self->end_usec = run->info.started_usec + server->config.always_on_slice;
    schedule(server, MAX(self->end_nsec - MIN(LEAD_NSEC, length / 2), now) - now);
}

/* The slice before it has ended early, perhaps because their cgroup is gone. */
static void replace_waiting_successor(Server *server)
{
    AlwaysOn *self = &server->always_on;
    uint64_t now = monotonic_nsec();

    if (!self->newest || self->newest->phase != RUN_RECORDING ||
        self->newest->job->recorder.start_nsec <= now)
        return;

    self->end_nsec = now;
    run_stop(TAKE_PTR(self->newest));
    schedule(server, 0);
}

static bool is_another_recording(const Server *server, const Run *slice)
{
    const Run *run;

    LIST_FOREACH(run, &server->runs, link)
        if (run != slice && run->info.is_always_on && run->phase == RUN_RECORDING)
            return true;
    return false;
}

void always_on_notice_size(Server *server, Run *run, uint64_t bytes)
{
    AlwaysOn *self = &server->always_on;
    uint64_t start = run->job->recorder.start_nsec, end = monotonic_nsec() + HURRIED_LEAD_NSEC;

    if (run != self->newest || bytes < server->config.always_on_size / PARTS * PARTS_OF_A_SLICE ||
        end < start + HURRIED_LEAD_NSEC || end >= self->end_nsec)
        return;

    self->end_nsec = end;
    self->end_usec = run->info.started_usec + (end - start) / NSEC_PER_USEC;
    helper_send(run->sampler, &(SamplerCommand){ .type = SAMPLER_END_AT, .time = end },
                sizeof(SamplerCommand), -1);
    schedule(server, 0);
}

void always_on_notice(Server *server, Run *run)
{
    AlwaysOn *self = &server->always_on;

    if (run->phase == RUN_ENDED && run->info.ended_usec == run->info.started_usec)
        store_delete(&server->store, run->info.id);
    if (run->phase == RUN_ENDED)
        keep_to_budget(server);
    if (run != self->newest) {
        if (run->phase > RUN_RECORDING && run->info.id)
            replace_waiting_successor(server);
        return;
    }

    if (run->phase == RUN_RECORDING) {
        plan_successor(server, run);
        /* The slice before it may have ended while this one was starting. */
        if (!is_another_recording(server, run))
            replace_waiting_successor(server);
        return;
    }

    self->newest = NULL;
    if (run->phase == RUN_FAILED) {
        fail(server, &run->error);
        return;
    }

    /* It is closing ahead of its successor. One that ends at once must not make us spin. */
    uint64_t age = monotonic_nsec() - MIN(monotonic_nsec(), run->job->recorder.start_nsec);
    self->end_nsec = run->job->recorder.start_nsec;
    schedule(server, RETRY_NSEC - MIN(RETRY_NSEC, age));
}
