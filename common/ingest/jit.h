/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a JIT compiler gives its code, in a perf map: lines of "START SIZE NAME", the
 * numbers in hexadecimal. The file only grows, and a line replaces all that it overlaps. */
#pragma once

#include "common/base/macro.h"

typedef struct JitMap JitMap;

/* Where the maps of one recording come from. */
typedef struct JitSource {
    /* Returns a descriptor, or a negative errno. */
    int (*open)(uint32_t pid, uint32_t uid);
    uint64_t origin_usec; /* since 1970, of the recording's time zero */
    uint64_t bytes;       /* that all the maps hold */
} JitSource;

/* STARTED and NOW are in the recording's terms, and the first may be TIME_UNKNOWN. */
JitMap *jit_map_new(JitSource *source, uint32_t pid, uint32_t uid, int64_t started);
void jit_map_free(JitMap *map);

/* Reads what has been added to the file. */
void jit_map_update(JitMap *map, int64_t now);

/* NULL if there is none. Valid until the next update. */
const char *jit_map_find(const JitMap *map, uint64_t address);
