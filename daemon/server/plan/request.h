/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A planned recording that has yet to be started. */
#pragma once

#include "common/recording/info.h"
#include "daemon/shared/control.h"

typedef struct Request {
    Job *job; /* the instructions for the helper processes */
    RecordingInfo info;
    int cgroup_fd;       /* of a system-wide scope, or -1 */
    uint64_t ring_bytes; /* the locked memory of all its rings */
    uint64_t begin_usec; /* the sampler's `begin_nsec` on the wall clock, if that is set */
} Request;

#define REQUEST_EMPTY ((Request){ .cgroup_fd = -1 })

void request_done(Request *request);
