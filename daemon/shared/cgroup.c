/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/cgroup.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/clock.h"

int cgroup_read_cpu_nsec(int fd, uint64_t *ret)
{
    char text[64] = "";

    if (pread(fd, text, sizeof text - 1, 0) < 0)
        return negative_errno();

    const char *value = startswith(text, "usage_usec ");
    if (!value)
        return -EBADMSG;

    *ret = strtoull(value, NULL, 10) * NSEC_PER_USEC;
    return 0;
}
