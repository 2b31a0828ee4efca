/* Start: turns a request into a sampler's job, within the limits. */
#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/bounds.h"
#include "common/varlink/protocol.h"
#include "daemon/server/branches.h"
#include "daemon/server/methods.h"
#include "daemon/server/run.h"
#include "daemon/shared/machine.h"

#define RING_BYTES_MIN (256 * KIB)
#define RING_BYTES_MAX (32 * MIB)
/* A ring bridges this part of a second in which its sampler gets no CPU. */
#define RING_FILLS_PER_SECOND 12
/* One recording takes at most this part of what its owner has left. */
#define RING_BUDGET_SHARE 8
#define SAMPLE_BYTES_WITHOUT_STACK 600
#define BRANCH_STACK_BYTES (32 * sizeof(PerfBranch))

static const char *const call_graphs[] = {
    [CALL_GRAPH_DWARF] = "dwarf",
    [CALL_GRAPH_FP] = "fp",
    [CALL_GRAPH_NONE] = "none",
};

static int read_rate(json_object *parameters, SamplerJob *job, Error *error)
{
    const char *event = json_get_text(parameters, "events", NULL);

    job->event_is_default = !event;
    int r = event ? event_parse(event, &job->event, error) : 0;
    if (r < 0)
        return r;

    job->period = json_get_integer(parameters, "period");
    job->frequency = json_get_integer(parameters, "frequency");
    if (job->frequency && job->period)
        return error_set(error, -EINVAL, "give a frequency or a period, not both");
    if (job->frequency > LIMIT_FREQUENCY)
        return error_set(error, -E2BIG, "the frequency is too high: the limit is %d Hz",
                         LIMIT_FREQUENCY);
    job->rate_is_default = !job->frequency && !job->period;
    if (!job->period)
        job->frequency = job->frequency ?: DEFAULT_FREQUENCY;
    return 0;
}

static int read_call_graph(json_object *parameters, SamplerJob *job, Error *error)
{
    const char *name = json_get_text(parameters, "callGraph", call_graphs[CALL_GRAPH_DWARF]);
    uint64_t bytes = json_get_integer(parameters, "stackBytes");
    size_t i = 0;

    while (i < ELEMENTSOF(call_graphs) && !streq(call_graphs[i], name))
        i++;
    if (i == ELEMENTSOF(call_graphs))
        return error_set(error, -EINVAL, "unknown call graph '%.40s'; use dwarf, fp or none", name);
    if (bytes && i != CALL_GRAPH_DWARF)
        return error_set(error, -EINVAL, "only the dwarf call graph takes a stack size");
    if (bytes > LIMIT_STACK_BYTES)
        return error_set(error, -E2BIG, "the stack size is too large: the limit is %d bytes",
                         LIMIT_STACK_BYTES);

    job->call_graph = (CallGraph)i;
    if (i == CALL_GRAPH_DWARF)
        job->stack_bytes = bytes ? (uint32_t)(bytes + 7) & ~7U : DEFAULT_STACK_BYTES;
    return 0;
}

static int check_room(const Connection *connection, Error *error)
{
    const Server *server = connection->server;
    uint64_t free_bytes = store_free_bytes(&server->store);

    if (server->is_stopping)
        return error_set(error, -ESHUTDOWN, "profd is shutting down");
    if (connection->account->running >= server->config.running_per_user)
        return error_set(error, -E2BIG,
                         "you have too many running recordings: running_per_user is %" PRIu64
                         "; stop one first",
                         server->config.running_per_user);
    if (free_bytes < server->config.keep_free)
        return error_set(error, -E2BIG,
                         "profd's disk has only %" PRIu64 " MiB free, and keep_free is %" PRIu64
                         " MiB; delete some recordings",
                         free_bytes / MIB, server->config.keep_free / MIB);
    return 0;
}

/* *RET_TOTAL is the memory that all of the job's rings lock. */
static int size_rings(const Connection *connection, SamplerJob *job, uint64_t *ret_total,
                      Error *error)
{
    uint64_t budget = connection->server->config.ring_memory_per_user;
    uint64_t left = budget - MIN(budget, connection->account->ring_bytes);
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t wanted = (job->frequency ?: LIMIT_FREQUENCY / 4) *
                      (job->stack_bytes + SAMPLE_BYTES_WITHOUT_STACK +
                       (job->branches == BRANCHES_HARDWARE ? BRANCH_STACK_BYTES : 0)) /
                      RING_FILLS_PER_SECOND;

    job->ring_bytes = RING_BYTES_MIN;
    while (job->ring_bytes < MIN(wanted, RING_BYTES_MAX) &&
           2 * job->ring_bytes * cpus <= left / RING_BUDGET_SHARE)
        job->ring_bytes *= 2;

    *ret_total = cpus * (job->ring_bytes + SIDEBAND_RING_BYTES +
                         (job->branches == BRANCHES_EMULATED ? TRIGGER_RING_BYTES : 0));
    if (*ret_total > left)
        return error_set(error, -E2BIG,
                         "your recordings would lock more memory than ring_memory_per_user allows "
                         "(%" PRIu64 " MiB); stop one first",
                         budget / MIB);
    return 0;
}

static Job *job_new(const Peer *peer, json_object *parameters)
{
    Job *job = must_calloc(1, sizeof *job + peer->n_groups * sizeof(gid_t));

    job->uid = peer->uid;
    job->gid = peer->gid;
    job->n_groups = peer->n_groups;
    memcpy(job->groups, peer->groups, peer->n_groups * sizeof(gid_t));
    job->sampler.caller = peer->pid;
    job->sampler.pid = (pid_t)json_get_integer(parameters, "pid");
    job->sampler.launch = json_get_boolean(parameters, "launch");
    job->sampler.is_lent_memory = json_get_boolean(parameters, "willLend");
    job->sampler.duration_usec = json_get_integer(parameters, "durationUsec");
    return job;
}

static void take_member(json_object *parameters, const char *key, json_object **member)
{
    json_object *value = json_object_object_get(parameters, key);

    if (value) {
        json_object_put(*member);
        *member = json_object_get(value);
    }
}

static void describe_job(const Connection *connection, json_object *parameters, const Job *job,
                         RecordingInfo *info)
{
    struct utsname system;

    uname(&system);
    snprintf(info->host, sizeof info->host, "%s", system.nodename);
    snprintf(info->kernel, sizeof info->kernel, "%s", system.release);
    snprintf(info->architecture, sizeof info->architecture, "%s", system.machine);
    snprintf(info->scope, sizeof info->scope, "%s", job->sampler.launch ? "command" : "process");
    snprintf(info->call_graph, sizeof info->call_graph, "%s", call_graphs[job->sampler.call_graph]);
    snprintf(info->branches, sizeof info->branches, "%s", branches_name(job->sampler.branches));
    info->owner = job->uid;
    info->period = job->sampler.period;
    info->stack_bytes = job->sampler.stack_bytes;
    info->kernel_symbols = connection->server->symbols.fd >= 0;
    take_member(parameters, "command", &info->command);
    take_member(parameters, "labels", &info->labels);
}

static void await_start(Connection *connection, void *subject)
{
    Run *run = subject;

    if (run->phase == RUN_STARTING)
        connection_wait(connection, &run->waiters, await_start);
    else if (run->phase == RUN_FAILED)
        connection_fail(connection, run->failure, "%s", run->error.message);
    else
        reply_with_recording(connection, &run->info);
}

static void start(Connection *connection, json_object *parameters)
{
    _cleanup_free_ Job *job = job_new(&connection->peer, parameters);
    _cleanup_(info_done) RecordingInfo info = {};
    json_object *labels = json_get(parameters, "labels", json_type_object);
    const char *branches = json_get_text(parameters, "branches", NULL);
    uint64_t ring_bytes = 0;
    Error error;
    Run *run;

    int r = read_rate(parameters, &job->sampler, &error)
                ?: read_call_graph(parameters, &job->sampler, &error)
                ?: (labels ? labels_check(labels, &error) : 0)
                ?: check_room(connection, &error);
    if (r == 0)
        r = branches_choose(connection->server, branches, &job->sampler, &error)
                ?: size_rings(connection, &job->sampler, &ring_bytes, &error);
    if (r < 0) {
        connection_fail(connection, r, "%s", error.message);
        return;
    }

    server_refresh_symbols(connection->server);
    info_init(&info);
    describe_job(connection, parameters, job, &info);
    memcpy(job->sampler.uuid, info.uuid, sizeof info.uuid);

    r = run_start(connection->server, TAKE_PTR(job), &info, ring_bytes, &run);
    if (r < 0)
        connection_fail(connection, -EIO, "profd cannot start a sampler: %s", strerror(-r));
    else
        await_start(connection, run);
}

const Method method_start = {
    PROFD_INTERFACE ".Start",
    start,
    PARAMETERS(
        { .name = "pid", .type = json_type_int, .required = true, .min = 1, .max = INT32_MAX },
        { .name = "launch", .type = json_type_boolean },
        { .name = "command", .type = json_type_array },
        { .name = "labels", .type = json_type_object },
        { .name = "events", .type = json_type_string },
        { .name = "frequency", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "period", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "callGraph", .type = json_type_string },
        { .name = "stackBytes", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "branches", .type = json_type_string },
        { .name = "willLend", .type = json_type_boolean },
        { .name = "durationUsec", .type = json_type_int, .min = 1, .max = LIMIT_DURATION_USEC }, ),
};
