/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens per-task perf events on those of a target's threads and descendants that the recording's
 * owner may read. */
#pragma once

#include "daemon/sampler/events.h"

typedef struct Attachment {
    TaskVector tasks;
    bool may_overlap; /* a task may have both inherited events and its own */
} Attachment;

/* The events that this opens are left disabled. */
int attach(const Job *job, const Target *target, Events *events, Attachment *ret);
