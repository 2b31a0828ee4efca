/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resolves the names of events to the kernel's codes. This is also the allow-list: whoever asks,
 * only software events and those of the cores' PMUs are accepted. */
#pragma once

#include "daemon/server/plan/pmu.h"

/* The second event is used only if the first cannot be sampled. */
#define DEFAULT_SAMPLED_EVENTS "cycles,cpu-clock"

/* Replaces the plan's events with those in TEXT, and stores the kinds of cores in the plan. An
 * event that a machine could have and this one lacks is left for the sampler to report. */
int resolve_events(const CorePmus *pmus, const char *text, Plan *plan, Error *error);
