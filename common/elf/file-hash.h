/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <string.h>
#include <xxhash.h>

#include "common/elf/file-identity.h"

/* A key for the file that the kernel reported with this path and identity. */
static inline uint64_t file_hash(const char *path, const FileIdentity *identity, uint64_t seed)
{
    return XXH3_64bits_withSeed(path, strlen(path),
                                XXH3_64bits_withSeed(identity, sizeof *identity, seed));
}
