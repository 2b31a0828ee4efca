/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the name that the kernel gives a mapping says about it. */
#pragma once

#include <fnmatch.h>

#include "common/base/macro.h"

static inline bool mapping_is_of_file(const char *path)
{
    return path[0] == '/' && path[1] != '/' && !startswith(path, "/dev/zero") &&
           !startswith(path, "/SYSV");
}

static inline bool mapping_is_anonymous(const char *path)
{
    return path[0] == '/' && !mapping_is_of_file(path);
}

/* A JIT compiler maps its jitdump only to tell a profiler where that is. */
static inline bool mapping_is_jit_dump(const char *path)
{
    return fnmatch("jit-*.dump", basename(path), 0) == 0;
}

static inline const char *mapping_memory_name(const char *path)
{
    return *path == '[' ? path : "[anonymous]";
}
