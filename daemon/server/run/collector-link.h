/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd's connection to profd-collector, which it starts before it confines itself. */
#pragma once

#include "daemon/shared/collector-protocol.h"

/* If `socket` is negative, there is no collector, and `status` says why. */
typedef struct CollectorLink {
    int socket;
    pid_t pid;
    CollectorStatus status;
} CollectorLink;

/* Starts the collector. A failure is not fatal: profd then works without one. */
void collector_start(CollectorLink *link);

/* Waits until the collector has loaded its program, or has failed to. */
void collector_await(CollectorLink *link);

bool collector_is_available(CollectorLink *link);

/* Returns the socket for a new recording's sampler. */
int collector_connect(const CollectorLink *link, const CollectorClient *client);

void collector_close(CollectorLink *link);
