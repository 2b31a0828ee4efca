/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file, vDSO or anonymous memory behind a mapping. One thread may create a MappedFile and
 * another load and use it; only the atomic members and those set at creation are shared. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "common/elf/binary.h"
#include "common/elf/file-identity.h"
#include "common/elf/mapping-name.h"
#include "common/runtime/runtime.h"

typedef enum FileKind {
    FILE_ON_DISK,
    FILE_VDSO,
    FILE_MEMORY,
} FileKind;

typedef struct MappedFile {
    atomic_uint references;
    _Atomic uint64_t memory; /* the bytes that `binary` holds */
    FileKind kind;
    char *path;
    FileIdentity identity;

    /* A file that is known by its inode may have been written over since it was mapped. What was
     * read of it is known to have been there only from this time on, by the records' clock. */
    _Atomic uint64_t valid_from_nsec;
    struct stat status; /* the basis of `valid_from_nsec`; zeroed if the file was not checked */
    struct MappedFile *predecessor;

    int fd;           /* open only until the file is loaded */
    Binary *binary;   /* NULL if it could not be read */
    Runtime *runtime; /* NULL unless the binary is that of a language's runtime */
    bool is_data;     /* readable, but not ELF */
    uint32_t row;     /* the binary's row in the recording, once a frame has needed it */
} MappedFile;

/* Takes over FD, which may be -1. */
MappedFile *mapped_file_new(FileKind kind, const char *path, const FileIdentity *identity, int fd);
MappedFile *mapped_file_ref(MappedFile *file);
void mapped_file_unref(MappedFile *file);

/* Reads the binary and closes the descriptor. Does nothing the second time. */
void mapped_file_load(MappedFile *file);

/* Returns what a mapping of FILE held at TIME_NSEC: FILE itself, or a placeholder for an unreadable
 * file of the same path, which FILE owns. FILE must be loaded, or NULL. */
MappedFile *mapped_file_at(MappedFile *file, uint64_t time_nsec);

/* Converts a file's timestamp to nanoseconds, clamped to the years 1970 to 2116. */
static inline int64_t timespec_nsec(struct timespec time)
{
    const int64_t second = 1000000000, latest = INT64_MAX / 2 / second;

    return time.tv_sec < 0 ? 0 : MIN(time.tv_sec, latest) * second + time.tv_nsec;
}
