/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens per-task events on those of a target's threads and descendants that the owner may read. */
#pragma once

#include "daemon/sampler/events.h"

typedef struct Attachment {
    TaskVector tasks;
    bool may_overlap; /* a task may have both inherited events and its own */
} Attachment;

/* Leaves the events disabled. */
int attach(const Job *job, const Target *target, Events *events, Attachment *ret);
