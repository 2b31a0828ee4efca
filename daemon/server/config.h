/* profd.conf. profd.conf(5) describes each setting. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

#define NO_GROUP ((gid_t)-1)

typedef struct Config {
    gid_t admin_group;
    uint64_t connections_per_user;
    uint64_t running_per_user;
    uint64_t ring_memory_per_user;
    uint64_t recording_size;
    uint64_t keep_free;
} Config;

/* A file that is not REQUIRED may be absent. */
int config_load(const char *path, bool required, Config *ret, Error *error);
