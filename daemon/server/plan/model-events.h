/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events that have names only on one model of processor. libpfm knows them.
 *
 * Its headers clash with the kernel's, so nothing here may need those. */
#pragma once

#include "common/base/error.h"

typedef struct ModelEvent {
    uint32_t type;
    uint64_t config[3];
    bool exclude_user, exclude_kernel;
} ModelEvent;

/* Encodes an event such as "BR_INST_RETIRED.NEAR_TAKEN". Returns -ENOENT if no core of this machine
 * has an event of that name. */
int model_event_encode(const char *name, ModelEvent *ret, Error *error);

/* Finds the event for the kind of core whose PMU has this type. Returns -ENOENT if libpfm has
 * none. */
int model_event_find(uint32_t pmu_type, const char *name, ModelEvent *ret);

typedef void ModelEventVisitor(const char *name, const char *description, void *userdata);

/* With WITH_VARIANTS, each event is followed by its unit masks, as "EVENT.MASK". */
void model_events_visit(bool with_variants, ModelEventVisitor *visit, void *userdata);
