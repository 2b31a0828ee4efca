/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files that had each path while perf ran, as the inodes in its MMAP2 records tell. */
#pragma once

#include "common/base/intern.h"
#include "common/perf/decode.h"

typedef struct FileVersion {
    uint64_t inode, generation;
    uint64_t time; /* when it was last mapped */
} FileVersion;

/* A zeroed one is empty. */
typedef struct FileVersions {
    Interner keys;            /* a path with an inode, or with zero for any */
    VECTOR(FileVersion) last; /* numbered as `keys` */
} FileVersions;

/* The records may come in any order. */
void file_versions_add(FileVersions *versions, const char *path, const FileIdentity *mapped,
                       uint64_t time);
void file_versions_done(FileVersions *versions);

/* Whether MAPPED is the file that PATH named when perf ended. That is the last one mapped with
 * FINAL_INODE, or if there was none, the last of all. FINAL_INODE is zero if it is not known. */
bool file_versions_is_final(FileVersions *versions, const char *path, const FileIdentity *mapped,
                            uint64_t final_inode);
