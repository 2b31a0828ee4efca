/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pause and Resume: leave a part of a running recording out. */
#include <inttypes.h>

#include "daemon/server/api/methods.h"
#include "daemon/server/run/run.h"

static void fail_as_not_running(Connection *connection, uint64_t id)
{
    connection_fail(connection, PROTOCOL_NOT_RUNNING, "recording %" PRIu64 " is not running", id);
}

/* The reply waits for the sampler, so that the caller's next step is on the right side of the edge.
 */
static void await_sampler(Connection *connection, void *subject)
{
    Run *run = subject;

    if (run->n_pause_commands_done == run->n_pause_commands)
        reply_with_recording(connection, &run->info);
    else if (run->phase == RUN_RECORDING)
        connection_wait(connection, &run->waiters, await_sampler);
    else
        fail_as_not_running(connection, run->info.id);
}

static void set_paused(Connection *connection, json_object *parameters, bool is_paused)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!find_recording(connection, parameters, &info))
        return;

    Run *run = supervisor_find_run(&connection->server->supervisor, info.id);
    if (!run || run->phase != RUN_RECORDING)
        fail_as_not_running(connection, info.id);
    else if (info.is_always_on)
        connection_fail(connection, PROTOCOL_INVALID_ARGUMENT,
                        "always-on profiling cannot be paused; turn it off in profd.conf");
    else if (run_set_paused(run, is_paused) < 0)
        connection_fail(connection, PROTOCOL_FAILED,
                        "the sampler of recording %" PRIu64 " does not respond", info.id);
    else
        await_sampler(connection, run);
}

static void pause_recording(Connection *connection, json_object *parameters)
{
    set_paused(connection, parameters, true);
}

static void resume_recording(Connection *connection, json_object *parameters)
{
    set_paused(connection, parameters, false);
}

const Method method_pause = {
    PROFD_INTERFACE ".Pause",
    pause_recording,
    .is_urgent = true,
    .parameters = PARAMETERS({ .name = "id", .type = json_type_string, .required = true }, ),
};

const Method method_resume = {
    PROFD_INTERFACE ".Resume",
    resume_recording,
    .is_urgent = true,
    .parameters = PARAMETERS({ .name = "id", .type = json_type_string, .required = true }, ),
};
