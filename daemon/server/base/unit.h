/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks systemd about a unit. */
#pragma once

#include "common/base/error.h"

/* Finds the cgroup of a running unit, whose name has its suffix. This can block for a few seconds,
 * so only the resolver calls it. */
int unit_find_cgroup(const char *unit, char **ret, Error *error);
