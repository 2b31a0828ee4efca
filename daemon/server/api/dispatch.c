/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/api/dispatch.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"

static const struct {
    const char *name, *description;
} interfaces[] = {
    {
        PROFD_INTERFACE,
#include "daemon/server/api/io.profd.Profiler.inc"
    },
    {
        VARLINK_INTERFACE,
#include "daemon/server/api/org.varlink.service.inc"
    },
};

static const char *find_description(const char *interface)
{
    ARRAY_FOREACH(known, interfaces)
        if (streq(known->name, interface))
            return known->description;
    return NULL;
}

static void get_info(Connection *connection, json_object *parameters)
{
    json_object *reply = json_new_object(), *names = json_new_array();

    ARRAY_FOREACH(interface, interfaces)
        json_append(names, json_new_text(interface->name));
    json_set_text(reply, "vendor", PACKAGE_NAME);
    json_set_text(reply, "product", PACKAGE_NAME);
    json_set_text(reply, "version", PACKAGE_VERSION);
    json_set_text(reply, "url", "man:profd(8)");
    json_set(reply, "interfaces", names);
    connection_reply(connection, reply);
}

static void get_description(Connection *connection, json_object *parameters)
{
    const char *interface = json_get_text(parameters, "interface", "");
    const char *description = find_description(interface);

    if (!description) {
        fail_with(connection, VARLINK_INTERFACE ".InterfaceNotFound", "interface", interface);
        return;
    }

    json_object *reply = json_new_object();
    json_set_text(reply, "description", description);
    connection_reply(connection, reply);
}

static const Method *const methods[] = {
    &method_start,
    &method_stop,
    &method_pause,
    &method_resume,
    &method_wait,
    &method_show,
    &method_delete,
    &method_fetch,
    &method_lend,
    &method_list,
    &method_status,
    &method_pin,
    &method_counts,
    &method_events,
    &(const Method){ VARLINK_INTERFACE ".GetInfo", get_info, .parameters = PARAMETERS() },
    &(const Method){ VARLINK_INTERFACE ".GetInterfaceDescription", get_description,
                     .parameters = PARAMETERS(
                         { .name = "interface", .type = json_type_string, .required = true }, ) },
};

/* Whoever is shut out by a reload can still finish what they began. */
static bool is_served(const Connection *connection)
{
    gid_t group = connection->server->config.allow_group;

    return group == NO_GROUP || connection->is_administrator ||
           peer_in_group(&connection->peer, group) ||
           streq(connection->call.method, method_stop.name) ||
           streq(connection->call.method, method_fetch.name);
}

static bool is_urgent(const char *name)
{
    ARRAY_FOREACH(method, methods)
        if (streq((*method)->name, name))
            return (*method)->is_urgent;
    return false;
}

static void dispatch(Connection *connection)
{
    const VarlinkCall *call = &connection->call;
    const Config *config = &connection->server->config;
    const Peer *peer = &connection->peer;

    connection->is_administrator = peer->uid == 0 || peer_in_group(peer, config->admin_group);
    if (!is_served(connection)) {
        connection_fail(connection, PROTOCOL_PERMISSION_DENIED,
                        "permission denied: this profd serves only the members of allow_group (gid "
                        "%u); ask an administrator to add you",
                        config->allow_group);
        return;
    }

    ARRAY_FOREACH(method, methods) {
        if (!streq((*method)->name, call->method))
            continue;

        log_debug("uid %u, process %d, calls %s", peer->uid, peer->pid, call->method);

        /* The call may end, and let go of them, before its handler returns. */
        _cleanup_json_ json_object *parameters = json_object_get(call->parameters);
        const char *bad = varlink_check_parameters(parameters, (*method)->parameters);
        if (bad)
            fail_on_parameter(connection, bad);
        else
            (*method)->handle(connection, parameters);
        return;
    }

    const char *dot = strrchr(call->method, '.');
    _cleanup_free_ char *interface = MUST(strndup(call->method, dot ? dot - call->method : 0));
    if (dot && !find_description(interface))
        fail_with(connection, VARLINK_INTERFACE ".InterfaceNotFound", "interface", interface);
    else
        fail_with(connection, VARLINK_INTERFACE ".MethodNotFound", "method", call->method);
}

const Dispatcher method_dispatcher = { is_urgent, dispatch };
