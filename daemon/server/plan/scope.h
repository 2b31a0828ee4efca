/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The system-wide scopes: the machine, some CPUs, a cgroup or a unit. */
#pragma once

#include "daemon/server/plan/request.h"
#include "daemon/server/plan/start-spec.h"

/* Fills in the request's scope, and opens its cgroup. UNIT_CGROUP is the cgroup of the spec's
 * unit. */
int scope_open(const StartSpec *spec, const char *unit_cgroup, Request *request, Error *error);
