/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Settles a plan by what the kernel and the processor accept, and says why they refuse the rest. */
#pragma once

#include "daemon/shared/control.h"

/* By event: why it will read nothing, or why it may. NULL if nothing is known against it. */
typedef struct EventProblems {
    char *reasons[LIMIT_EVENTS];
} EventProblems;

/* A plan that counts goes on without the events that cannot be had. One that samples fails. */
int probe_events(Job *job, EventProblems *ret, Error *error);
