/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names and errors of profd's Varlink interface, which daemon and client share. */
#pragma once

#include "common/base/json.h"

#define DEFAULT_SOCKET_PATH "/run/profd/profd.sock"

/* io.profd.Profiler.varlink defines this interface. */
#define PROFD_INTERFACE "io.profd.Profiler"
#define VARLINK_INTERFACE "org.varlink.service"

/* Whether the parameters of Start name a system-wide scope. */
static inline bool start_is_system_wide(json_object *parameters)
{
    return json_get_boolean(parameters, "all") || json_get_text(parameters, "cpus", NULL) ||
           json_get_text(parameters, "cgroup", NULL) || json_get_text(parameters, "unit", NULL);
}

/* The interface's errors. Functions return them where they could return a negative errno, so the
 * values are negative too, and beyond those of errno. */
typedef enum ProtocolError {
    PROTOCOL_FAILED = -5000,
    PROTOCOL_BAD_REQUEST,
    PROTOCOL_INVALID_ARGUMENT,
    PROTOCOL_NOT_FOUND,
    PROTOCOL_AMBIGUOUS,
    PROTOCOL_NO_SUCH_PROCESS,
    PROTOCOL_PERMISSION_DENIED,
    PROTOCOL_LIMIT_EXCEEDED,
    PROTOCOL_STILL_RUNNING,
    PROTOCOL_NOT_RUNNING,
    PROTOCOL_UNSUPPORTED,
} ProtocolError;

static inline bool is_protocol_error(int code)
{
    return code >= PROTOCOL_FAILED && code <= PROTOCOL_UNSUPPORTED;
}

/* Returns the error's full Varlink name. Any code that is not a ProtocolError gives "Failed". */
const char *protocol_error_name(int code);

/* Returns PROTOCOL_FAILED for a name that this release does not know. */
ProtocolError protocol_error_from_name(const char *name);
