/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* List: the catalog, a page at a time. */
#include <inttypes.h>

#include "common/base/parse.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/base/refusal.h"

#define PAGE_BYTES (128 * KIB)
/* One turn looks at no more recordings than this, however few of them pass the filter. */
#define CANDIDATES_AT_ONCE 1000

/* Returns 1 if more recordings may follow. */
static int fill_page(Connection *connection, CatalogFilter *filter, json_object *page)
{
    sqlite3 *catalog = connection->server->store.catalog;
    _cleanup_statement_ sqlite3_stmt *query = NULL;

    int r = catalog_narrow(catalog, filter, CANDIDATES_AT_ONCE)
                ?: catalog_select(catalog, filter, &query);
    if (r < 0)
        return r;

    for (size_t bytes = 0; bytes < PAGE_BYTES; bytes += sqlite3_column_bytes(query, 0)) {
        _cleanup_(info_done) RecordingInfo info = {};

        r = catalog_next(query, &info);
        if (r == 0 && filter->last_id) {
            connection->cursor = filter->last_id;
            return 1;
        }
        if (r <= 0)
            return r;
        refresh_recording(connection->server, &info);
        json_append(page, info_to_json(&info));
        connection->cursor = info.id;
    }
    return 1;
}

static void send_page(Connection *connection, void *subject)
{
    json_object *parameters = connection->call.parameters;
    _cleanup_json_ json_object *reply = json_new_object();
    json_object *page = json_new_array();
    CatalogFilter filter = {
        .owner = connection->is_administrator ? ANY_OWNER : connection->peer.uid,
        .after_id = connection->cursor,
        .since_usec = json_get_integer(parameters, "sinceUsec"),
        .until_usec = json_get_integer(parameters, "untilUsec"),
        .labels = json_get(parameters, "labels", json_type_object),
    };

    if (connection->is_administrator && json_get(parameters, "owner", json_type_int))
        filter.owner = json_get_integer(parameters, "owner");

    if (json_get_boolean(parameters, "alwaysOn"))
        filter.owner = ALWAYS_ON_UID;
    else
        filter.skips_always_on = true;

    json_set(reply, "recordings", page);
    int r = fill_page(connection, &filter, page);
    if (r < 0) {
        fail_on_catalog(connection, r);
        return;
    }

    if (r > 0 && json_length(page) == 0) {
        connection_yield(connection, send_page);
        return;
    }

    if (r > 0) {
        _cleanup_free_ char *next = must_asprintf("%" PRIu64, connection->cursor);
        json_set_text(reply, "next", next);
    }
    if (r > 0 && connection->call.more)
        connection_reply_part(connection, TAKE_PTR(reply), send_page);
    else
        connection_reply(connection, TAKE_PTR(reply));
}

static void list(Connection *connection, json_object *parameters)
{
    json_object *labels = json_get(parameters, "labels", json_type_object);
    Error error;

    int r = labels ? labels_check(labels, &error) : 0;
    if (r < 0)
        connection_fail(connection, refusal_from_errno(r), "%s", error.message);
    else if (json_get(parameters, "owner", json_type_int) && !connection->is_administrator &&
             json_get_integer(parameters, "owner") != connection->peer.uid)
        connection_fail(connection, PROTOCOL_PERMISSION_DENIED,
                        "permission denied: only administrators see other users' recordings");
    else if (json_get_boolean(parameters, "alwaysOn") && !connection->is_administrator)
        connection_fail(connection, PROTOCOL_PERMISSION_DENIED,
                        "permission denied: only administrators see always-on profiles");
    else if (parse_unsigned(json_get_text(parameters, "after", "0"), INT64_MAX,
                            &connection->cursor) < 0)
        connection_fail(connection, PROTOCOL_INVALID_ARGUMENT,
                        "\"after\" must be the \"next\" of an earlier reply");
    else
        send_page(connection, NULL);
}

const Method method_list = {
    PROFD_INTERFACE ".List",
    list,
    .parameters =
        PARAMETERS({ .name = "owner", .type = json_type_int, .max = UINT32_MAX },
                   { .name = "alwaysOn", .type = json_type_boolean },
                   { .name = "labels", .type = json_type_object },
                   { .name = "sinceUsec", .type = json_type_int, .max = INT64_MAX },
                   { .name = "untilUsec", .type = json_type_int, .min = 1, .max = INT64_MAX },
                   { .name = "after", .type = json_type_string }, ),
};
