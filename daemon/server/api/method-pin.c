/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pin: keeps a recording from being removed for its age or for room. */
#include <inttypes.h>

#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/run/run.h"

static void pin(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo stored = {};
    Server *server = connection->server;

    if (!find_recording(connection, parameters, &stored))
        return;

    Run *run = supervisor_find_run(&server->supervisor, stored.id);
    RecordingInfo *info = run ? &run->info : &stored;
    bool is_wanted = !json_get(parameters, "pinned", json_type_boolean) ||
                     json_get_boolean(parameters, "pinned");
    Error error;

    int r =
        is_wanted && !info->is_pinned ? retention_admit_pin(&server->retention, info, &error) : 0;
    if (r < 0) {
        connection_fail(connection, r, "%s", error.message);
        return;
    }

    info->is_pinned = is_wanted;
    r = store_save(&server->store, info);
    if (r < 0) {
        connection_fail(connection, PROTOCOL_FAILED,
                        "profd cannot note that for recording %" PRIu64 ": %s", info->id,
                        strerror(-r));
        return;
    }

    retention_wake(&server->retention);
    reply_with_recording(connection, info);
}

const Method method_pin = {
    PROFD_INTERFACE ".Pin",
    pin,
    .parameters = PARAMETERS({ .name = "id", .type = json_type_string, .required = true },
                             { .name = "pinned", .type = json_type_boolean }, ),
};
