/* Start: decides who may ask for what scope, and answers once the recording runs. */
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/plan/scope.h"
#include "daemon/server/run/run.h"

static void refuse(Connection *connection, int code, const char *message)
{
    _cleanup_(info_done) RecordingInfo info = {};

    info_init(&info);
    info.owner = connection->peer.uid;
    info.account = connection->account->uid;
    if (code == -EACCES || code == -E2BIG) {
        connection->server->statistics.refused++;
        audit(AUDIT_REFUSED, &info, "uid %u was refused: %s", connection->peer.uid, message);
    }
    connection_fail(connection, code, "%s", message);
}

static void cancel_start(Connection *connection, void *run)
{
    if (!connection->call.oneway)
        run_cancel(run);
}

static void await_start(Connection *connection, void *subject)
{
    Run *run = subject;

    /* Nobody would learn the recording's id, or stop it. */
    if (run->phase != RUN_FAILED && connection_is_abandoned(connection))
        run_cancel(run);

    if (run->phase == RUN_STARTING) {
        connection_wait(connection, &run->waiters, await_start);
        connection_on_abandon(connection, cancel_start, run);
    } else if (run->failure < 0) {
        refuse(connection, run->failure, run->error.message);
    } else {
        reply_with_recording(connection, &run->info);
    }
}

/* UNIT_CGROUP is that of the call's unit, if it names one. */
static void start_run(Connection *connection, const char *unit_cgroup)
{
    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    Server *server = connection->server;
    Error error;
    Run *run;

    if (connection_is_abandoned(connection)) {
        connection_fail(connection, -ECANCELED, "the caller has gone");
        return;
    }

    int r = request_read(server, connection, connection->call.parameters, unit_cgroup, &request,
                         &error);
    if (r >= 0)
        r = run_start(server, &request, &run, &error);
    if (r < 0)
        refuse(connection, r, error.message);
    else
        await_start(connection, run);
}

static void start_on_unit(const LookupResult *result, void *userdata)
{
    Connection *connection = userdata;

    connection->lookup = NULL;
    if (result->code < 0)
        refuse(connection, result->code, result->error.message);
    else
        start_run(connection, result->cgroup);
}

static void start(Connection *connection, json_object *parameters)
{
    _cleanup_free_ char *unit = NULL;
    Error error;

    if (!start_is_system_wide(parameters) && !json_get_integer(parameters, "pid")) {
        fail_on_parameter(connection, "pid");
        return;
    }
    if (start_is_system_wide(parameters) && !connection->is_administrator) {
        refuse(connection, -EACCES,
               "permission denied: the machine, CPUs, cgroups and units show other "
               "users' work, so only administrators (root and admin_group in profd.conf) "
               "may profile them; name a command or a process of your own");
        return;
    }

    int r = scope_check(parameters, &unit, &error);
    if (r < 0)
        refuse(connection, r, error.message);
    else if (unit)
        connection->lookup =
            lookup_start(connection->server, LOOKUP_UNIT, unit, start_on_unit, connection);
    else
        start_run(connection, NULL);
}

const Method method_start = {
    PROFD_INTERFACE ".Start",
    start,
    .is_urgent = true,
    .parameters = PARAMETERS(
        { .name = "pid", .type = json_type_int, .min = 1, .max = INT32_MAX },
        { .name = "threads", .type = json_type_array, .min = 1, .max = INT32_MAX },
        { .name = "launch", .type = json_type_boolean },
        { .name = "all", .type = json_type_boolean }, { .name = "cpus", .type = json_type_string },
        { .name = "cgroup", .type = json_type_string },
        { .name = "unit", .type = json_type_string },
        { .name = "endsWithCaller", .type = json_type_boolean },
        { .name = "counts", .type = json_type_boolean },
        { .name = "perCpu", .type = json_type_boolean },
        { .name = "intervalUsec", .type = json_type_int, .min = 1, .max = LIMIT_DURATION_USEC },
        { .name = "command", .type = json_type_array },
        { .name = "labels", .type = json_type_object },
        { .name = "events", .type = json_type_string },
        { .name = "frequency", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "period", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "callGraph", .type = json_type_string },
        { .name = "stackBytes", .type = json_type_int, .min = 1, .max = INT64_MAX },
        { .name = "branches", .type = json_type_string },
        { .name = "offCpu", .type = json_type_boolean },
        { .name = "noCommandLines", .type = json_type_boolean },
        { .name = "willLend", .type = json_type_boolean },
        { .name = "durationUsec", .type = json_type_int, .min = 1, .max = LIMIT_DURATION_USEC }, ),
};
