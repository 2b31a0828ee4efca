/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events that the kernel names alike on every processor. */
#pragma once

#include "common/base/macro.h"
#include "common/events/kind.h"

typedef struct GenericEvent {
    char name[32];
    const char *alias, *description; /* either may be NULL */
    uint32_t type;
    uint64_t config;
} GenericEvent;

/* Returns false past the last. */
bool generic_event_at(size_t index, GenericEvent *ret);

/* By name or alias, in any letter case. */
bool generic_event_find(const char *name, GenericEvent *ret);

/* By a perf_event_attr's type and config. */
EventKind event_kind_of_code(uint32_t type, uint64_t config);

/* Any event's, which the caller frees. */
char *event_name_of(uint32_t type, uint64_t config);
