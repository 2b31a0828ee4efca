/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the file in which a process names the code that it has compiled. */
#pragma once

#include "common/base/macro.h"

/* Opens /tmp/perf-PID.map, as the process knows both /tmp and its pid, with our present rights.
 * Anyone can write to /tmp, so it must belong to the process's user, or if that is gone to UID. */
int perf_map_open(uint32_t pid, uint32_t uid);
