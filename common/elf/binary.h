/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An ELF file: an executable, a shared library or a separate debug file. Its content can come from
 * anyone. There are two ways to load one.
 *
 * binary_read() is for the recorder. It reads the symbols and all that unwinding needs at once,
 * and maps nothing. So the descriptor can be closed straight away, rather than keep a build's
 * mounts busy, and a file that is later rewritten or cut short can do no harm. Tables are indexed
 * on first use, since most binaries in a build are never sampled.
 *
 * binary_open() is for profctl. It maps the file and keeps it open, so that any section can be read
 * later, and leaves the members from `symbols` to `code` empty. */
#pragma once

#include <gelf.h>

#include "common/base/vector.h"
#include "common/elf/cfi.h"
#include "common/elf/code-copy.h"
#include "common/elf/go-table.h"
#include "common/elf/symbols.h"

#define BUILD_ID_SIZE_MAX 64

typedef struct Binary {
    Elf *elf;
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) program_headers;
    uint8_t build_id[BUILD_ID_SIZE_MAX];
    size_t build_id_size;
    char *identity; /* see binary_identity(); NULL after binary_open() if there is no build-id */
    SymbolTable symbols;
    CfiTable cfi;
    FunctionBounds functions;
    GoTable go;
    CodeCopy code;
    uint64_t memory; /* roughly how many bytes the binary holds */

    /* `path` and `fd` are set only by binary_open() and binary_from_elf(). */
    char *path;
    int fd;
} Binary;

/* Formats a build-id as an identity, "build-id:HEX". SIZE is at most BUILD_ID_SIZE_MAX. */
char *build_id_identity(const uint8_t *id, size_t size);

/* Returns the hexadecimal digits of a build-id, or NULL for any other identity. */
const char *build_id_of(const char *identity);

/* Returns -ENOEXEC if FD is not an ELF file, and -ESTALE if it was written to while being read. */
int binary_read(int fd, Binary **ret);
/* Call this before closing the descriptor that binary_read() was given. */
void binary_forget_file(Binary *binary);
/* IMAGE must outlive the binary. */
int binary_from_memory(void *image, size_t size, Binary **ret);
/* Returns -EBADF if PATH is empty or not a regular file, and -ENOEXEC if it is not an ELF file. */
int binary_open(const char *path, Binary **ret);
/* As binary_open(), for a file that libelf has opened already. Takes over FD and ELF. */
int binary_from_elf(const char *path, int fd, Elf *elf, Binary **ret);
void binary_free(Binary *binary);
DEFINE_CLEANUP(Binary *, binary_free)

/* Returns the string by which a recording identifies the file: its build-id, or else a hash of its
 * content, which the first call computes. Returns "" if the file cannot be read. */
const char *binary_identity(Binary *binary);
bool binary_has_identity(Binary *binary, const char *identity);

/* Translates a file offset to the virtual address that the linker gave it. */
bool binary_address_of(const Binary *binary, uint64_t offset, uint64_t *ret);

/* Returns the first program header of this TYPE, or NULL. */
const GElf_Phdr *binary_find_program_header(const Binary *binary, uint32_t type);

static inline bool binary_is_program(const Binary *binary)
{
    return binary->header.e_type == ET_EXEC || binary_find_program_header(binary, PT_INTERP);
}

/* Returns the SIZE bytes at a virtual address, or NULL. Only for a binary from binary_open(). */
const uint8_t *binary_bytes_at(const Binary *binary, uint64_t address, uint64_t size);

/* Finds the function that contains a file offset. RET->start is a file offset too. The name is
 * empty if only the function's bounds are known. */
bool binary_find_symbol(Binary *binary, uint64_t offset, Symbol *ret);
