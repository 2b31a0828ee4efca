/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the file behind each mapping, in the mapping process's root: with the owner's rights, or
 * for a system-wide scope through the opener. */
#pragma once

#include "common/base/map.h"
#include "common/stream/records.h"
#include "common/unwind/mapped-file.h"

/* One moment, in nanoseconds. Files are stamped by the first clock, and records by the second. */
typedef struct ClockReading {
    int64_t realtime, monotonic;
    int64_t tick; /* by which a file's time stamp can be early */
} ClockReading;

/* A zeroed one needs finder_start(). */
typedef struct Finder {
    bool has_opener;                   /* at FD_OPENER */
    ClockReading (*read_clocks)(void); /* NULL for the system's */

    /* Private. An offset is the real time less the monotonic one. */
    int64_t offset;
    int64_t lowest_offset; /* that was in force at any time since the current record */
    int64_t step_nsec;     /* when the real time was last seen to have stepped forward */
    Map files;             /* by a hash of path and version */
    Map latest;   /* the last of those hashes that matched a path, an identity and a user */
    Map parents;  /* by pid */
    Map starting; /* by pid: those that have yet to map their program after an exec */
    Map doubted;  /* by pid: its program, if that was written within a tick of the exec */
    uint64_t uses;
} Finder;

/* Notes the clocks, so that a later step of the real time is seen as one. */
void finder_start(Finder *finder);
void finder_done(Finder *finder);

/* Takes each record in turn. For a STREAM_MMAP, returns a reference to its file. */
MappedFile *finder_take(Finder *finder, const StreamView *view);
