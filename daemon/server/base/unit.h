/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks systemd about a unit. */
#pragma once

#include "common/base/error.h"

/* UNIT has its suffix. This holds up the loop, for a few seconds at worst. */
int unit_find_cgroup(const char *unit, char **ret, Error *error);
