#pragma once

#include "common/base/json.h"

#define DEFAULT_SOCKET_PATH "/run/profd/profd.sock"

/* daemon/server/api/io.profd.Profiler.varlink defines it. */
#define PROFD_INTERFACE "io.profd.Profiler"
#define VARLINK_INTERFACE "org.varlink.service"

/* Whether the parameters of Start name a system-wide scope. */
static inline bool start_is_system_wide(json_object *parameters)
{
    return json_get_boolean(parameters, "all") || json_get_text(parameters, "cpus", NULL) ||
           json_get_text(parameters, "cgroup", NULL) || json_get_text(parameters, "unit", NULL);
}
