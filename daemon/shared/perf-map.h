/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a process's perf map or jitdump: the file in which a JIT compiler names the code that it
 * has generated. */
#pragma once

#include "common/base/macro.h"

/* Opens the jitdump at DUMP_PATH, or /tmp/perf-PID.map if that is NULL, with our present rights.
 * Both the path and PID are as the process sees them. Anyone can write to /tmp, so the file must
 * belong to the process's user, or to UID if the process is gone. */
int perf_map_open(uint32_t pid, uint32_t uid, const char *dump_path);
