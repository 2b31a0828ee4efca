/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tracks which files were at each path while perf ran, from the inode numbers in its MMAP2 records.
 * This shows when a binary was replaced during the recording. */
#pragma once

#include "common/base/intern.h"
#include "common/perf/decode.h"

typedef struct FileVersion {
    uint64_t inode, generation;
    uint64_t time; /* when it was last mapped */
} FileVersion;

/* A zeroed FileVersions is empty. */
typedef struct FileVersions {
    Interner keys;            /* paths, scoped by inode number, or by zero for any inode */
    VECTOR(FileVersion) last; /* for each key, the version that was mapped last */
} FileVersions;

/* Notes an MMAP2 record. Records may be added in any order. */
void file_versions_add(FileVersions *versions, const char *path, const FileIdentity *mapped,
                       uint64_t time);
void file_versions_done(FileVersions *versions);

/* Whether MAPPED is the file that was at PATH when perf ended. That is the last file mapped with
 * FINAL_INODE, or if there was none, the last file mapped at all. FINAL_INODE is zero if it is not
 * known. */
bool file_versions_is_final(FileVersions *versions, const char *path, const FileIdentity *mapped,
                            uint64_t final_inode);
