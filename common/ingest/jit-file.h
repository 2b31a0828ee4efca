/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a file in which a JIT compiler names its code, as the file grows.
 *
 * A perf map has lines of "START SIZE NAME", the numbers in hexadecimal. A jitdump has binary
 * records with time stamps, as Linux's tools/perf/Documentation/jitdump-specification.txt defines
 * them. */
#pragma once

#include "common/base/alloc.h"

/* Returns DUMP_PATH, or if that is NULL the path of a process's perf map. The caller frees it. */
static inline char *jit_file_path(uint32_t pid, const char *dump_path)
{
    return dump_path ? must_strdup(dump_path) : must_asprintf("/tmp/perf-%u.map", pid);
}

typedef struct JitEntry {
    uint64_t start, end;
    const char *name; /* not terminated; NULL if the code has moved from `old_start` */
    size_t name_size;
    uint64_t old_start;
    uint64_t nsec; /* by CLOCK_MONOTONIC; zero if it is not known */
} JitEntry;

/* Returns false to stop the reading. */
typedef bool JitEntryHandler(const JitEntry *entry, void *userdata);

/* Set the first two members, and zero the rest. */
typedef struct JitFile {
    int fd;
    bool is_dump;

    /* Private. */
    uint64_t position, n_records;
    uint64_t earlier_bytes; /* that were read before the file was last written anew */
    uint64_t last_bytes;    /* a hash of those before `position` */
    bool is_in_long_line, has_own_clock;
} JitFile;

/* Calls HANDLE for each entry that is new. Returns -EFBIG if the file is past a limit or HANDLE has
 * stopped the reading. */
int jit_file_read(JitFile *file, JitEntryHandler *handle, void *userdata);
