/* What stands behind a mapping. One thread may create it and another load and use it; only the
 * atomic members and those set at creation are shared. */
#pragma once

#include <stdatomic.h>

#include "common/elf/binary.h"
#include "common/pipeline/decode.h"

typedef enum FileKind {
    FILE_ON_DISK,
    FILE_VDSO,
    FILE_MEMORY,
} FileKind;

typedef struct MappedFile {
    atomic_uint references;
    _Atomic uint64_t memory; /* held by `binary` */
    FileKind kind;
    char *path;
    FileIdentity identity;

    int fd;         /* open only until the file is loaded */
    Binary *binary; /* NULL if it could not be read */
    bool is_data;   /* readable, but not ELF */
    uint32_t row;   /* in the recording, once a frame has needed it */
} MappedFile;

/* Takes over FD, which may be -1. */
MappedFile *mapped_file_new(FileKind kind, const char *path, const FileIdentity *identity, int fd);
MappedFile *mapped_file_ref(MappedFile *file);
void mapped_file_unref(MappedFile *file);

/* Reads the binary and closes the descriptor. Does nothing the second time. */
void mapped_file_load(MappedFile *file);

/* By the name that the kernel gives a mapping. */
static inline bool mapping_is_of_file(const char *path)
{
    return path[0] == '/' && path[1] != '/' && !startswith(path, "/dev/zero") &&
           !startswith(path, "/SYSV");
}

static inline const char *mapping_memory_name(const char *path)
{
    return *path == '[' ? path : "[anonymous]";
}
