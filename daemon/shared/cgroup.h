/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the CPU accounting of a v2 cgroup. */
#pragma once

#include "common/base/macro.h"

/* FD is an open cpu.stat. */
int cgroup_read_cpu_nsec(int fd, uint64_t *ret);
