/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recorder's report that a process has mapped a language runtime. It goes to the sampler, which
 * passes it on to the collector; see daemon/collector/runtimes.h.
 *
 * A command can end before the recorder has read its runtime. So the sampler of a command stays
 * until the recorder has shut down its end of the socket, and the recorder until the sampler has
 * closed the other. */
#pragma once

#include <xxhash.h>

#include "common/perf/decode.h"
#include "common/runtime/layout.h"

/* The longest that either waits for the other. */
#define LAST_REPORT_MSEC 5000

typedef struct RuntimeReport {
    uint64_t file;        /* from runtime_file_hash() */
    uint64_t time, start; /* of the mapping */
    uint32_t pid;
    RuntimeLayout layout; /* its anchor is an address in the process */
} RuntimeReport;

/* Stands for a mapped part of a file. It leaves out what /proc/PID/maps does not tell. */
static inline uint64_t runtime_file_hash(const char *path, const PerfMmap *mmap)
{
    uint64_t numbers[] = { mmap->identity.inode, mmap->offset, mmap->length };

    return XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(numbers, sizeof numbers));
}
