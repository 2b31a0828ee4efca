/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/preload.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"

#define LIBRARY_NAME "libprofd-heap.so"

int preload_find(char **ret, Error *error)
{
    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    _cleanup_free_ char *beside =
        must_asprintf("%s/" LIBRARY_NAME, self ? dirname(self) : HELPER_DIR);
    const char *path = access(beside, R_OK) == 0 ? beside : HELPER_DIR "/" LIBRARY_NAME;
    const char *others = getenv("LD_PRELOAD");

    if (access(path, R_OK) < 0)
        return error_set(error, -ELIBACC, "--heap needs %s: %s", path, strerror(errno));
    if (strpbrk(path, " :"))
        return error_set(error, -ELIBACC,
                         "--heap cannot preload %s, whose path has a space or a colon", path);

    /* Ours comes first, so that it also sees the calls to an allocator that the user preloads. */
    *ret = others && *others ? must_asprintf("%s:%s", path, others) : must_strdup(path);
    return 0;
}
