/* The system-wide scopes: the machine, some CPUs, a cgroup or a unit. */
#pragma once

#include "daemon/server/plan/request.h"

/* Fills in the request's scope, and opens its cgroup. */
int scope_read(json_object *parameters, const char *unit_cgroup, Request *request, Error *error);

/* Refuses parameters that name more than one scope. *RET_UNIT is the full name of their unit, whose
 * cgroup scope_read() needs, or NULL. */
int scope_check(json_object *parameters, char **ret_unit, Error *error);
