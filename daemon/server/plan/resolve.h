/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From events as people name them to the kernel's codes. This is the allow-list: only software
 * events and those of the cores' PMUs pass, for anyone. */
#pragma once

#include "daemon/server/plan/pmu.h"

/* The second stands in if the first cannot be sampled. */
#define DEFAULT_SAMPLED_EVENTS "cycles,cpu-clock"

/* Replaces the plan's events, and describes the cores to it. An event that a machine could have
 * and this one lacks is left for the sampler to report. */
int resolve_events(const CorePmus *pmus, const char *text, Plan *plan, Error *error);
