/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The layout of perf.data, which perf documents in perf.data-file-format.txt. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC "PERFILE2"
#define PERF_KERNEL_NAME "[kernel.kallsyms]"
#define PERF_FEATURES_MAX 256

typedef struct PerfSection {
    uint64_t offset, size;
} PerfSection;

/* What perf writes to a pipe has only the first two members, and then records. */
typedef struct PerfHeader {
    char magic[8];
    uint64_t size;
    uint64_t attr_size; /* the size of an attr plus the PerfSection that locates its ids */
    PerfSection attrs, data, unused;
    uint64_t features[PERF_FEATURES_MAX / 64]; /* each bit's section follows the data */
} PerfHeader;

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_BRANCH_STACKS = 15,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCKS = 29,
};

/* The records that perf adds to the kernel's. */
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_STAT_CONFIG = 75,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
};

/* An entry of the build-id table. The file's path follows it. */
typedef struct PerfBuildId {
    struct perf_event_header header;
    int32_t pid;
    uint8_t id[20];
    uint8_t size; /* valid with MISC_BUILD_ID_SIZE; without that, `id` is padded with zeros */
    uint8_t reserved[3];
} PerfBuildId;

#define MISC_BUILD_ID_SIZE (1 << 15)

/* Marks a PERF_RECORD_LOST_SAMPLES whose samples were dropped by the user's own --filter. */
#define MISC_SAMPLES_FILTERED (1 << 15)
