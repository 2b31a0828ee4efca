#pragma once

#define DEFAULT_SOCKET_PATH "/run/profd/profd.sock"

/* daemon/server/io.profd.Profiler.varlink defines it. */
#define PROFD_INTERFACE "io.profd.Profiler"
#define VARLINK_INTERFACE "org.varlink.service"
