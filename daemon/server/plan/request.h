/* Turns the parameters of Start into a job for the helpers, within the limits. */
#pragma once

#include "daemon/server/api/connection.h"
#include "daemon/shared/control.h"

typedef struct Request {
    Job *job;
    RecordingInfo info;
    int cgroup_fd;
    uint64_t ring_bytes; /* of all its rings */
} Request;

#define REQUEST_EMPTY ((Request){ .cgroup_fd = -1 })

/* CLIENT is NULL for always-on profiling. The caller has checked that it may have the scope, and
 * found the cgroup of any unit. *RET needs request_done() even after a failure. */
int request_read(Server *server, const Connection *client, json_object *parameters,
                 const char *unit_cgroup, Request *ret, Error *error);
void request_done(Request *request);
