/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The settings in profd.conf, which profd.conf(5) describes. */
#pragma once

#include <limits.h>

#include "common/base/error.h"
#include "daemon/server/base/peer.h"

#define NO_GROUP ((gid_t)-1)

/* A limit on disk use, in bytes or as a share of the file system. */
typedef struct DiskLimit {
    uint64_t bytes;
    double share; /* applies if `bytes` is zero */
} DiskLimit;

typedef struct Config {
    gid_t admin_group, allow_group;
    bool kernel_frames;
    int log_level;
    uint64_t memory_per_user;
    double cpus_per_user;
    uint64_t stored_per_user;
    DiskLimit stored_in_all;
    uint64_t keep_for; /* in microseconds; zero is for ever */
    uint64_t connections_per_user;
    uint64_t running_per_user;
    uint64_t ring_memory_per_user;
    uint64_t drain_threads; /* zero to choose by the number of CPUs */
    uint64_t recording_size;
    uint64_t keep_free;
    Peer service_user; /* without groups */

    bool always_on;
    char always_on_cgroup[PATH_MAX]; /* empty for the whole machine */
    uint64_t always_on_frequency;
    uint64_t always_on_slice; /* in microseconds */
    uint64_t always_on_size;
} Config;

/* A file that is not REQUIRED may be absent. */
int config_load(const char *path, bool required, Config *ret, Error *error);

/* Like config_load(), for a file that has been read into TEXT. Its SIZE bytes must be followed by a
 * NUL, and are overwritten. */
int config_parse(const char *path, char *text, size_t size, Config *ret, Error *error);

/* Returns the default of cpus_per_user for a host with N_CPUS. */
double config_default_cpus_per_user(long n_cpus);
