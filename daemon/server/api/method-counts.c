/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Counts: the latest reading of a recording that is still counting. */
#include <inttypes.h>

#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/run/run.h"

static json_object *events_to_json(const Plan *plan)
{
    static const char *const statuses[] = { [EVENT_USABLE] = COUNT_COUNTED,
                                            [EVENT_UNSUPPORTED] = COUNT_NOT_SUPPORTED,
                                            [EVENT_GROUP_TOO_LARGE] = COUNT_NOT_COUNTED };
    json_object *events = json_new_array();

    PLAN_FOREACH(event, plan) {
        json_object *json = json_new_object();

        json_set_text(json, "name", event->name);
        json_set_text(json, "unit", event_unit_name(event->kind));
        json_set_integer(json, "leader", event->leader);
        json_set_text(json, "status", statuses[event->status]);
        json_append(events, json);
    }
    return events;
}

static json_object *readings_to_json(const CountRows *rows)
{
    json_object *readings = json_new_array();

    VECTOR_FOREACH(row, rows) {
        json_object *json = json_new_object();

        json_set_integer(json, "event", row->event);
        if (row->cpu != ALL_CPUS)
            json_set_integer(json, "cpu", (uint64_t)row->cpu);
        json_set_integer(json, "raw", row->value);
        json_set_integer(json, "enabledNsec", row->enabled);
        json_set_integer(json, "runningNsec", row->running);
        json_append(readings, json);
    }
    return readings;
}

/* SUBJECT is NULL once the recording has ended. */
static void await_reading(Connection *connection, void *subject)
{
    Run *run = subject;
    uint64_t time = run && run->counts.n > 0 ? (uint64_t)run->counts.items->time : 0;

    if (run && time <= json_get_integer(connection->call.parameters, "afterUsec")) {
        connection_wait(connection, &run->watchers, await_reading);
        return;
    }

    json_object *reply = json_new_object();
    if (run) {
        json_set_integer(reply, "timeUsec", time);
        json_set(reply, "events", events_to_json(&run->job->plan));
        json_set(reply, "readings", readings_to_json(&run->counts));
    }
    connection_reply(connection, reply);
}

static void counts(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!find_recording(connection, parameters, &info))
        return;
    if (info.counts)
        await_reading(connection, supervisor_find_run(&connection->server->supervisor, info.id));
    else
        connection_fail(connection, PROTOCOL_INVALID_ARGUMENT,
                        "recording %" PRIu64 " has samples, not counts", info.id);
}

const Method method_counts = {
    PROFD_INTERFACE ".Counts",
    counts,
    .parameters = PARAMETERS({ .name = "id", .type = json_type_string, .required = true },
                             { .name = "afterUsec", .type = json_type_int, .max = INT64_MAX }, ),
};
