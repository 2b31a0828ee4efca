/* An ELF file that may hold a binary's code, symbols or debug info. Its path can come from anyone.
 */
#pragma once

#include <gelf.h>

#include "common/base/macro.h"

typedef struct ElfFile {
    char *path;
    int fd;
    Elf *elf;
    char *build_id; /* as an identity; NULL if it has none */
    bool has_code, has_symbols, has_dwarf;
    Elf_Scn *packed_symbols; /* .gnu_debugdata */
} ElfFile;

/* NULL unless it is a regular file, and ELF. Takes NULL. */
ElfFile *elf_file_open(const char *path);
void elf_file_free(ElfFile *file);
DEFINE_CLEANUP(ElfFile *, elf_file_free)

/* The file within its .gnu_debugdata, or NULL. */
ElfFile *elf_file_unpack(const ElfFile *file);

/* What a recording would know it by. */
char *elf_file_identity(const ElfFile *file);
bool elf_file_has_identity(const ElfFile *file, const char *identity);

/* As in a debug link. */
uint32_t elf_file_crc(const ElfFile *file);

/* The hexadecimal digits, or NULL if the identity is no build-id. */
const char *build_id_of(const char *identity);

/* Even opening a device can have an effect. Returns a descriptor, or a negative errno. */
int open_regular_file(const char *path);
