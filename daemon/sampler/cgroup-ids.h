/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the cgroup ids in samples into names. An id is the inode number of the cgroup's directory.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/vector.h"

typedef struct CgroupIds {
    int scope_fd; /* the directory that holds all that we can meet, or -1 */
    const char *scope_name;

    /* Private. */
    Map numbers; /* by id, plus 1 */
    uint32_t n_announced;
    uint64_t last_search;
} CgroupIds;

/* Both may append to OUT, a clean stream. */
void cgroup_ids_learn(CgroupIds *ids, uint64_t id, const char *name, Buffer *out);
/* Returns the number of its STREAM_CGROUP, or zero. TIME is the sample's. */
uint32_t cgroup_ids_number(CgroupIds *ids, uint64_t id, uint64_t time, Buffer *out);
