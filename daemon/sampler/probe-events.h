/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Probes the events of a plan (daemon/shared/plan.h): adjusts the plan to what the kernel and the
 * processor accept, and says why they refuse the rest. */
#pragma once

#include "daemon/shared/control.h"

/* For each event, why it will or may read nothing, or NULL if no problem is known. */
typedef struct EventProblems {
    char *reasons[LIMIT_EVENTS];
} EventProblems;

/* A plan that counts goes on without the events that are not available. For a plan that samples,
 * such an event is a failure. */
int probe_events(Job *job, EventProblems *ret, Error *error);
