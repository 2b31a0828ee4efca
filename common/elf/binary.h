/* An executable or shared library, as far as unwinding and naming need it.
 *
 * All of that is read at once and never mapped. So the descriptor can be closed straight away,
 * where it would keep a build's mounts busy, and a file that is later rewritten or cut short can do
 * no harm. Tables are indexed on first use: most binaries in a build are never sampled. */
#pragma once

#include <gelf.h>

#include "common/base/vector.h"
#include "common/elf/cfi.h"
#include "common/elf/symbols.h"

#define BUILD_ID_SIZE_MAX 64

typedef struct Binary {
    Elf *elf;
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) program_headers;
    uint8_t build_id[BUILD_ID_SIZE_MAX];
    size_t build_id_size;
    char *identity;
    SymbolTable symbols;
    CfiTable cfi;
    uint64_t memory; /* roughly what this holds, in bytes */
} Binary;

/* SIZE is at most BUILD_ID_SIZE_MAX. */
char *build_id_identity(const uint8_t *id, size_t size);

/* The identity of a file that has no build-id. */
int binary_hash_file(int fd, char **ret);

bool binary_file_has_build_id(int fd, const uint8_t *id, size_t size);

/* -ENOEXEC: not an ELF file. -ESTALE: the file was written to while it was read. */
int binary_read(int fd, Binary **ret);
/* IMAGE must outlive the binary. */
int binary_from_memory(void *image, size_t size, Binary **ret);
void binary_free(Binary *binary);
DEFINE_CLEANUP(Binary *, binary_free)

/* From a file offset to the linker's address. */
bool binary_address_of(const Binary *binary, uint64_t offset, uint64_t *ret);

/* The function that holds this file offset. RET->start is a file offset too. */
bool binary_find_symbol(Binary *binary, uint64_t offset, Symbol *ret);
