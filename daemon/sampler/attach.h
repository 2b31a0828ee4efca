/* Opens per-task events on a target's threads and descendants, as far as its owner may read them.
 */
#pragma once

#include "daemon/sampler/events.h"

typedef struct Attachment {
    TaskVector tasks;
    bool may_overlap; /* a task may have both inherited events and its own */
} Attachment;

/* Leaves the events disabled. */
int attach(const Job *job, const Target *target, Events *events, Attachment *ret);
