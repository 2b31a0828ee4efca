/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's generic events, which have the same names on every processor. */
#pragma once

#include "common/base/macro.h"
#include "common/events/kind.h"

typedef struct GenericEvent {
    char name[32];
    const char *alias, *description; /* either may be NULL */
    uint32_t type;
    uint64_t config;
} GenericEvent;

/* Gets the generic event at INDEX. Returns false if INDEX is past the last one. */
bool generic_event_at(size_t index, GenericEvent *ret);

/* Finds a generic event by its name or alias, in any letter case. */
bool generic_event_find(const char *name, GenericEvent *ret);

/* Returns the kind of the event with this perf_event_attr type and config. */
EventKind event_kind_of_code(uint32_t type, uint64_t config);

/* Returns a name for any event, generic or not. The caller frees it. */
char *event_name_of(uint32_t type, uint64_t config);
