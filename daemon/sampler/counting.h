/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a recording's counters, for its recorder and for the clients that follow it. */
#pragma once

#include "daemon/sampler/events.h"
#include "daemon/sampler/probe-events.h"
#include "daemon/sampler/usage.h"

/* Reads the counters and reports their values. START_NSEC is the recording's start. Blocks while
 * the recorder is behind, and fails once it is gone. If PROBLEMS is not NULL, this is the last
 * reading, and each counter that read nothing is explained. */
int counting_report(Events *events, Usage *usage, uint64_t start_nsec,
                    const EventProblems *problems, bool is_whole);
