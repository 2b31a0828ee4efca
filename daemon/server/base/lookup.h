/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks the resolver, and goes on with the event loop until it answers. */
#pragma once

#include <event2/event.h>

#include "daemon/server/base/resolver.h"

/* profd's end of the resolver. */
typedef struct Resolver {
    struct event_base *base;
    int socket;
} Resolver;

typedef struct Lookup Lookup;

/* RESULT can be any failure, a timeout too. The lookup is freed when this returns. */
typedef void LookupDone(const LookupResult *result, void *userdata);

/* DONE is always called from the loop. */
Lookup *lookup_start(const Resolver *resolver, LookupKind kind, const char *name, LookupDone *done,
                     void *userdata);

/* Frees it, so that there is no call back. Takes NULL. */
void lookup_cancel(Lookup *lookup);
