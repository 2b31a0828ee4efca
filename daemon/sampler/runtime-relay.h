/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes the recorder's reports of language runtimes (daemon/shared/runtime-report.h) on to the
 * collector.
 *
 * The BPF program reads a runtime only of a thread that runs. So for the threads that were asleep
 * as the recording began, the relay reads it by itself once it has been reported. */
#pragma once

#include "daemon/sampler/membership.h"
#include "daemon/sampler/pipeline.h"

typedef struct RuntimeRelay {
    int fd; /* becomes readable when there is a report; -1 once the recorder has gone */

    /* Private. */
    Members *members;
    uint64_t members_expire;
} RuntimeRelay;

/* The relay releases MEMBERS when it has no more use for them. */
void runtime_relay_start(RuntimeRelay *relay, Members *members);

void runtime_relay_run(RuntimeRelay *relay, Pipeline *pipeline);

/* Passes on the reports that come after the stream's end, and closes the socket. */
void runtime_relay_finish(RuntimeRelay *relay);
