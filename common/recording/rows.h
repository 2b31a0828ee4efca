/* The plain rows of a recording file. Ids count from 1 without gaps. Times are microseconds since
 * the recording started. docs/file-format.md describes each column. */
#pragma once

#include "common/base/macro.h"

#define RECORDING_APPLICATION_ID 0x50524644 /* "PRFD" */
#define RECORDING_FORMAT_VERSION 1

#define TIME_UNKNOWN (-1)

typedef struct EventRow {
    const char *name;
    const char *unit; /* of a sample's weight: "ns" or "events" */
} EventRow;

typedef struct RateRow {
    uint32_t event;
    int64_t time;
    uint64_t frequency, period, stack_bytes;
} RateRow;

#define BINARY_KIND_ELF "elf"
#define BINARY_KIND_KERNEL "kernel"
#define BINARY_KIND_MISSED "missed" /* a file that could not be read */
#define BINARY_KIND_MEMORY "memory" /* code that is in no file */

typedef struct BinaryRow {
    const char *kind;
    const char *identity; /* "build-id:HEX", "xxh128:HEX" or "" */
    const char *path;
    uint32_t machine, elf_type;
} BinaryRow;

typedef struct ProgramHeaderRow {
    uint32_t binary, type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
} ProgramHeaderRow;

/* One program in one process: an exec starts a new row, whose parent is the row before it. */
typedef struct ProcessRow {
    uint32_t parent, pid;
    const char *name;
    int64_t started, ended;
} ProcessRow;

typedef struct ThreadRow {
    uint32_t process, tid;
    const char *name;
    int64_t started, ended;
} ThreadRow;
