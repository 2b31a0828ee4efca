/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looks names up asynchronously: asks the resolver process (resolver.h), and lets the event loop
 * run until it answers. */
#pragma once

#include <event2/event.h>

#include "daemon/server/base/resolver.h"

/* profd's end of the connection to the resolver. */
typedef struct Resolver {
    struct event_base *base;
    int socket;
} Resolver;

typedef struct Lookup Lookup;

/* Receives a lookup's RESULT, which can be any failure, including a timeout. The lookup is freed
 * when this returns. */
typedef void LookupDone(const LookupResult *result, void *userdata);

/* DONE is always called from the event loop, never from this function. */
Lookup *lookup_start(const Resolver *resolver, LookupKind kind, const char *name, LookupDone *done,
                     void *userdata);

/* Frees the lookup without calling its callback. LOOKUP may be NULL. */
void lookup_cancel(Lookup *lookup);
