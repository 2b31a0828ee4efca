/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sampler's calls to profd-collector, over the socket at FD_COLLECTOR. */
#pragma once

#include "daemon/sampler/target.h"
#include "daemon/shared/collector-protocol.h"

typedef struct CollectorCall {
    CollectorRequestType type;
    uint64_t value;
    int fd;          /* a descriptor to send with the request; zero for none */
    Buffer *payload; /* the reply's payload is appended to this */

    CollectorReply reply;
    int ring_fd; /* for the caller to close, if the request gives a ring */
} CollectorCall;

/* Both return the reply's error, or -EPIPE if the collector has gone. The second is for a request
 * that a MESSAGE follows, with the descriptor FD or -1. */
int collector_call(CollectorCall *call);
int collector_call_with(CollectorCall *call, const void *message, size_t size, int fd);

/* Makes the call COLLECT_OPEN for the job's recording. */
int collector_open(const Job *job, const Target *target, CollectorCall *call);
