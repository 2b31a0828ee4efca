/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names a process's JIT code as it was named at the time of each sample.
 *
 * A JIT compiler uses an address again, and a later entry of its file (jit-file.h) replaces those
 * that it overlaps. So each entry takes effect at its own time. A perf map has no time stamps, and
 * is watched instead: a line is dated by the file's last change as it is first seen.
 *
 * A compiler may also name its code only later, as the JVM does at its exit. So a sampled address
 * without a name gets a number, which gets a late name: that of the entry for the sample's time, or
 * without time stamps that of the first entry to cover the address.
 *
 * Times are in microseconds since the recording started. */
#pragma once

#include <sys/queue.h>

#include "common/base/macro.h"

typedef struct JitMap JitMap;

/* Opens a process's jitdump, which it has mapped as PATH, or its perf map if PATH is NULL. Returns
 * a descriptor, or a negative errno. */
typedef int JitOpener(uint32_t pid, uint32_t uid, const char *path);

/* Where the maps of one recording come from. */
typedef struct JitSource {
    JitOpener *open;
    void (*name_late)(uint32_t number, const char *name, void *userdata);
    void *userdata;
    uint64_t origin_usec; /* the start of the recording, in microseconds since 1970 */
    uint64_t origin_nsec; /* the same by CLOCK_MONOTONIC; zero if the samples have another clock */
    bool is_live;         /* the processes are still writing their files */

    /* Private. */
    uint64_t bytes; /* the memory that all the maps hold together */
    uint32_t last_number;
    LIST_HEAD(, JitMap) maps;
} JitSource;

/* STARTED is the process's start, or TIME_UNKNOWN. */
JitMap *jit_map_new(JitSource *source, uint32_t pid, uint32_t uid, int64_t started);
/* Gives the late names that the file has by now, and frees the map. */
void jit_map_free(JitMap *map);

/* Makes the map read the jitdump at PATH, in the place of a perf map. */
void jit_map_use_dump(JitMap *map, const char *path);

/* Brings the map to the TIME of a sample. Times should not decrease. */
void jit_map_advance(JitMap *map, int64_t time);

/* Returns the name of the code at ADDRESS, or NULL. The name is valid until the next advance. */
const char *jit_map_find(const JitMap *map, uint64_t address);

/* Returns the number under which the code at ADDRESS may get a late name, or zero. */
uint32_t jit_map_defer(JitMap *map, uint64_t address);

/* Looks at each file that is due. Returns when the next one is, or INT64_MAX. */
int64_t jit_source_watch(JitSource *source);

/* Gives all the late names that are known by now. No sample may follow. */
void jit_source_finish(JitSource *source);
