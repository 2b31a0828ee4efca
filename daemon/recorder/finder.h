/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the file behind each mapping, in the mapping process's root: with the owner's rights, or
 * for a system-wide scope through profd-opener, the helper that opens files as the process's
 * user. */
#pragma once

#include "common/base/map.h"
#include "common/stream/records.h"
#include "common/unwind/mapped-file.h"

/* Both clocks at one instant, in nanoseconds. Files' timestamps are in real time, and those of
 * records in monotonic time. */
typedef struct ClockReading {
    int64_t realtime, monotonic;
    int64_t tick; /* how much too early a file's timestamp can be */
} ClockReading;

/* A Finder starts zeroed, and then needs finder_start(). */
typedef struct Finder {
    bool has_opener;                   /* at FD_OPENER */
    ClockReading (*read_clocks)(void); /* NULL to use the system's clocks */

    /* Private. An offset is the real time less the monotonic one. */
    int64_t offset;
    int64_t lowest_offset; /* the lowest offset in force at any time since the current record */
    int64_t step_nsec;     /* when the real time was last seen to have stepped forward */
    Map files;             /* by a hash of path and version */
    Map latest;     /* by a hash of path, identity and user: the last key in `files` that matched */
    Map parents;    /* by pid: the parent's pid */
    Map starting;   /* by pid: processes that have yet to map their program after an exec */
    Map unverified; /* by pid: its program, if that was written within a tick of the exec */
    uint64_t uses;
} Finder;

/* Reads the clocks, so that a later step of the real time can be detected. */
void finder_start(Finder *finder);
void finder_done(Finder *finder);

/* Call this for each record in turn. For a STREAM_MMAP, it returns a reference to the mapped
 * file. */
MappedFile *finder_take(Finder *finder, const StreamView *view);
