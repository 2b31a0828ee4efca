/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdint.h>

/* How the kernel identifies a mapped file. Only perf.data files have build-ids, in place of inodes.
 */
typedef struct FileIdentity {
    uint64_t inode, generation;
    uint64_t device; /* it tells files apart, but stat() contradicts it on btrfs and overlayfs */
    uint32_t build_id_size;
    uint8_t build_id[20];
} FileIdentity;
