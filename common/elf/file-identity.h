/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdint.h>

/* How the kernel identifies a mapped file. Only perf.data files have build-ids, in place of inodes.
 */
typedef struct FileIdentity {
    uint64_t inode, generation;
    uint64_t device; /* a dev_t, or 0 if it is not known */
    uint32_t build_id_size;
    uint8_t build_id[20];
} FileIdentity;
