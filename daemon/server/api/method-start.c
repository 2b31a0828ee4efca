/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Start: decides who may ask for what scope, and answers once the recording runs. */
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/base/refusal.h"
#include "daemon/server/policy/admission.h"
#include "daemon/server/run/start.h"

static void refuse(Connection *connection, int code, const char *message)
{
    _cleanup_(info_done) RecordingInfo info = {};

    info_init(&info);
    info.owner = connection->peer.uid;
    info.account = connection->account->uid;
    if (code == PROTOCOL_PERMISSION_DENIED || code == PROTOCOL_LIMIT_EXCEEDED) {
        connection->server->supervisor.statistics.refused++;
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

static Caller caller_of(const Connection *connection)
{
    return (Caller){ &connection->peer, connection->account, connection->is_administrator };
}

/* UNIT_CGROUP is that of the spec's unit, if it names one. */
static void start_run(Connection *connection, const StartSpec *spec, const char *unit_cgroup)
{
    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    Caller caller = caller_of(connection);
    Server *server = connection->server;
    Error error;
    Run *run;

    if (connection_is_abandoned(connection)) {
        connection_fail(connection, PROTOCOL_FAILED, "the caller has gone");
        return;
    }

    int r = admit_recording(&server->supervisor, &server->retention, &caller, spec, unit_cgroup,
                            &request, &error);
    if (r >= 0)
        r = run_start(&server->supervisor, &request, &run, &error);
    if (r < 0)
        refuse(connection, r, error.message);
    else
        await_start(connection, run);
}

static void start_on_unit(const LookupResult *result, void *userdata)
{
    Connection *connection = userdata;
    StartSpec spec;
    Error error;

    connection->lookup = NULL;
    int r = start_spec_parse(connection->call.parameters, &spec, &error);
    if (r < 0)
        refuse(connection, r, error.message);
    else if (result->code < 0)
        refuse(connection, refusal_from_errno(result->code), result->error.message);
    else
        start_run(connection, &spec, result->cgroup);
}

static void start(Connection *connection, json_object *parameters)
{
    Caller caller = caller_of(connection);
    StartSpec spec;
    Error error;

    if (!start_is_system_wide(parameters) && !json_get_integer(parameters, "pid")) {
        fail_on_parameter(connection, "pid");
        return;
    }

    int r = admit_scope(&caller, start_is_system_wide(parameters), &error);
    if (r >= 0)
        r = start_spec_parse(parameters, &spec, &error);
    if (r < 0)
        refuse(connection, r, error.message);
    else if (*spec.unit)
        connection->lookup = lookup_start(&connection->server->resolver, LOOKUP_UNIT, spec.unit,
                                          start_on_unit, connection);
    else
        start_run(connection, &spec, NULL);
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
        { .name = "heap", .type = json_type_boolean },
        { .name = "syscalls", .type = json_type_boolean },
        { .name = "delayUsec", .type = json_type_int, .max = LIMIT_DURATION_USEC },
        { .name = "noCommandLines", .type = json_type_boolean },
        { .name = "willLend", .type = json_type_boolean },
        { .name = "durationUsec", .type = json_type_int, .min = 1, .max = LIMIT_DURATION_USEC }, ),
};
