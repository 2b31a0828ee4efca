/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the accounts of a cgroup of version 2. */
#pragma once

#include "common/base/macro.h"

/* FD is an open cpu.stat. */
int cgroup_read_cpu_nsec(int fd, uint64_t *ret);
