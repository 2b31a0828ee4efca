/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the cgroup ids in samples into names. An id is the inode number of the cgroup's
 * directory. */
#pragma once

#include "common/base/map.h"
#include "common/base/vector.h"

typedef struct CgroupIds {
    int scope_fd; /* the directory that contains every cgroup that samples can have, or -1 */
    const char *scope_name;

    /* Private. */
    Map numbers; /* by cgroup id: 1 + the number of its STREAM_CGROUP */
    uint32_t n_announced;
    uint64_t last_search;
} CgroupIds;

/* Stores the name of a cgroup id. This and cgroup_ids_number() may append STREAM_CGROUP records to
 * OUT, a stream of sanitized records. */
void cgroup_ids_learn(CgroupIds *ids, uint64_t id, const char *name, Buffer *out);
/* Returns the number of the cgroup's STREAM_CGROUP record, or zero if its name is not known. TIME
 * is the sample's. */
uint32_t cgroup_ids_number(CgroupIds *ids, uint64_t id, uint64_t time, Buffer *out);
