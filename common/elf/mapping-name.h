/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the name that the kernel gives a mapping says about it. */
#pragma once

#include "common/base/macro.h"

static inline bool mapping_is_of_file(const char *path)
{
    return path[0] == '/' && path[1] != '/' && !startswith(path, "/dev/zero") &&
           !startswith(path, "/SYSV");
}

/* Whether the file is in a directory of the package manager, which writes over none in place. */
static inline bool mapping_is_installed(const char *path)
{
    static const char *const directories[] = {
        "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/bin/",
        "/sbin/",    "/lib/",      "/lib64/",   "/nix/store/", "/gnu/store/",
    };

    ARRAY_FOREACH(directory, directories)
        if (startswith(path, *directory))
            return true;
    return false;
}

static inline const char *mapping_memory_name(const char *path)
{
    return *path == '[' ? path : "[anonymous]";
}
