/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a JIT compiler gives its code, in a perf map: lines of "START SIZE NAME", the
 * numbers in hexadecimal. The file only grows, and a line replaces all earlier ones that it
 * overlaps. */
#pragma once

#include "common/base/macro.h"

typedef struct JitMap JitMap;

/* Where the maps of one recording come from. */
typedef struct JitSource {
    /* Opens a process's perf map. Returns a descriptor, or a negative errno. */
    int (*open)(uint32_t pid, uint32_t uid);
    uint64_t origin_usec; /* the start of the recording, in microseconds since 1970 */
    uint64_t bytes;       /* the memory that all the maps hold together */
} JitSource;

/* STARTED is the process's start, or TIME_UNKNOWN. Like NOW below, it is in microseconds since the
 * recording started. */
JitMap *jit_map_new(JitSource *source, uint32_t pid, uint32_t uid, int64_t started);
void jit_map_free(JitMap *map);

/* Reads what has been added to the file. */
void jit_map_update(JitMap *map, int64_t now);

/* Returns the name of the code at ADDRESS, or NULL. The name is valid until the next update. */
const char *jit_map_find(const JitMap *map, uint64_t address);
