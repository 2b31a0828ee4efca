/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sampler's calls to profd-collector, over the socket at FD_COLLECTOR. */
#pragma once

#include "daemon/shared/collector-protocol.h"

typedef struct CollectorCall {
    CollectorRequestType type;
    uint64_t value;
    int fd;          /* a descriptor to send with the request; zero for none */
    Buffer *payload; /* the reply's payload is appended to this */

    CollectorReply reply;
    int ring_fd; /* for the caller to close, if the request gives a ring */
} CollectorCall;

/* Both return the reply's error, or -EPIPE if the collector has gone. */
int collector_call(CollectorCall *call);
int collector_call_open(CollectorCall *call, const CollectorSpec *spec, int cgroup_fd);
