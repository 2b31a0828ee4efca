/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/api/methods.h"

#include <inttypes.h>

#include "common/base/parse.h"
#include "daemon/server/run/run.h"

#define OVERLAPS_LISTED 8

void fail_with(Connection *connection, const char *error, const char *key, const char *value)
{
    json_object *parameters = json_new_object();

    json_set_text(parameters, key, value);
    connection_reply_error(connection, error, parameters);
}

void fail_on_parameter(Connection *connection, const char *name)
{
    fail_with(connection, VARLINK_INTERFACE ".InvalidParameter", "parameter", name);
}

void fail_on_catalog(Connection *connection, int code)
{
    connection_fail(connection, PROTOCOL_FAILED, "profd cannot read its catalog: %s",
                    strerror(-code));
}

void reply_with_recording(Connection *connection, const RecordingInfo *info)
{
    json_object *reply = json_new_object();

    json_set(reply, "recording", info_to_json(info));
    connection_reply(connection, reply);
}

void refresh_recording(const Server *server, RecordingInfo *info)
{
    const Run *run = supervisor_find_run(&server->supervisor, info->id);

    if (run) {
        uint64_t start = run->job->recorder.start_nsec;

        info->totals = run->info.totals;
        info->is_paused = run->info.is_paused;
        info->elapsed_usec = start ? usec_since(start) : 0;
        memcpy(info->limit, run->info.limit, sizeof info->limit);
        info->bytes = run_stored_bytes(run);
    }
}

static int resolve_last(const Connection *connection, uint64_t *ret, Error *error)
{
    _cleanup_vector_ RecordingIds ids = {};

    int r = catalog_newest(connection->server->store.catalog, connection->peer.uid, OVERLAPS_LISTED,
                           &ids);
    if (r < 0)
        return error_set(error, PROTOCOL_FAILED, "profd cannot read its catalog: %s", strerror(-r));
    if (ids.n == 0)
        return error_set(error, PROTOCOL_NOT_FOUND,
                         "you have no recordings; make one with 'profctl record -- COMMAND'");
    if (ids.n == 1) {
        *ret = ids.items[0];
        return 0;
    }

    error_format(error, "'last' is ambiguous, because these recordings overlapped:");
    for (size_t i = 0; i < MIN(ids.n, OVERLAPS_LISTED); i++)
        error_format(error, "%s%s %" PRIu64, error->message, i > 0 ? "," : "", ids.items[i]);
    return error_set(error, PROTOCOL_AMBIGUOUS, "%s%s; name one by its id", error->message,
                     ids.n > OVERLAPS_LISTED ? " and more" : "");
}

bool find_recording(Connection *connection, json_object *parameters, RecordingInfo *ret)
{
    const char *name = json_get_text(parameters, "id", "");
    uint64_t id = 0;
    Error error;

    int r = streq(name, "last") ? resolve_last(connection, &id, &error) : 0;
    if (r < 0) {
        connection_fail(connection, r, "%s", error.message);
        return false;
    }

    r = id || parse_unsigned(name, INT64_MAX, &id) == 0
            ? catalog_get(connection->server->store.catalog, id, ret)
            : -ENOENT;
    if (r == 0 && ret->owner != connection->peer.uid && !connection->is_administrator)
        r = -ENOENT;

    if (r == -ENOENT)
        connection_fail(connection, PROTOCOL_NOT_FOUND,
                        "recording %.40s not found; 'profctl list' shows yours", name);
    else if (r < 0)
        fail_on_catalog(connection, r);
    else
        refresh_recording(connection->server, ret);
    return r == 0;
}
