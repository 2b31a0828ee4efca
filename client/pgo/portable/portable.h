/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The portable profile: counts by source line that belong to no compiler, with a hash of each line
 * of their source files. docs/pgo-format.md describes the text. Files and functions are numbered
 * from 1. */
#pragma once

#include "client/pgo/portable/code-lines.h"
#include "common/base/error.h"
#include "common/base/intern.h"

#define PORTABLE_MAGIC "profd-pgo"
#define PORTABLE_VERSION 1
#define PORTABLE_BYTES_MAX GIB
#define PORTABLE_DEPTH_MAX 128

typedef struct PortableFile {
    const char *path; /* relative to the source directory; of an outside file, only its name */
    bool is_outside;  /* it was not in the source tree, and has no `lines` */
    CodeLines lines;
} PortableFile;

typedef struct PortablePlace {
    uint32_t file, line, discriminator;
} PortablePlace;

/* A function, or one inlined call of it. */
typedef struct PortableFunction {
    const char *name;
    PortablePlace declaration;
    uint32_t caller; /* the function that it is inlined in, which has a lower number; or zero */
    PortablePlace call_site;
    uint64_t head, own_bytes, first_run; /* as in source-profile.h */
    bool has_plain_name, has_vector_loop, has_computed_gotos;
} PortableFunction;

typedef struct PortableBlock {
    uint32_t discriminator;
    bool is_redundant; /* see estimate.h */
    uint64_t count;
} PortableBlock;

typedef struct PortableLine {
    uint32_t function;
    PortablePlace place;
    uint64_t highest, lowest;
    uint32_t first_block, n_blocks; /* with none, block 0 has the highest count */
} PortableLine;

typedef struct PortableCall {
    uint32_t function;
    PortablePlace place;
    const char *target;
    uint64_t count;
} PortableCall;

typedef struct PortableBinary {
    const char *name;
    uint64_t samples;
    bool is_interposable; /* a shared library that GCC could not inline within */
} PortableBinary;

/* A zeroed Portable is empty. */
typedef struct Portable {
    uint64_t id; /* a hash of the content, in which spaces, comments and line ends do not count */
    const char *machine; /* as in the compiler's macro: "x86_64" for __x86_64__ */
    uint32_t gcc;        /* the version that built the trained binaries; zero for LLVM */
    bool is_mixed_build; /* several compilers did */
    bool has_branch_stacks;

    VECTOR(PortableBinary) binaries;
    VECTOR(PortableFile) files;
    VECTOR(PortableFunction) functions;
    VECTOR(PortableLine) lines;
    VECTOR(PortableBlock) blocks;
    VECTOR(PortableCall) calls;

    /* Private. */
    Interner texts, file_ids;
} Portable;

/* Modifies TEXT, which has a NUL behind its SIZE bytes. */
int portable_parse(Portable *profile, char *text, size_t size, Error *error);
int portable_load(Portable *profile, const char *path, Error *error);
void portable_done(Portable *profile);

static inline const PortableFile *portable_file(const Portable *profile, uint32_t id)
{
    return &profile->files.items[id - 1];
}

static inline const PortableFunction *portable_function(const Portable *profile, uint32_t id)
{
    return &profile->functions.items[id - 1];
}
