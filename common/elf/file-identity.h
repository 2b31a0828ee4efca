/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdint.h>

/* How the kernel identifies a mapped file: by build-id when it can, else by inode. */
typedef struct FileIdentity {
    uint64_t inode, generation;
    uint32_t build_id_size;
    uint8_t build_id[20];
} FileIdentity;
