/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/runtime/variables.h"

#include "common/elf/sections.h"

/* On aarch64 the block follows a header of this size. On x86-64 it ends at the thread pointer. */
#define THREAD_HEADER_BYTES 16

bool variable_read(const Binary *binary, const char *name, void *ret, size_t size)
{
    GElf_Sym symbol;

    if (!symbol_table_find_name(&binary->symbols, name, &symbol))
        return false;

    const void *bytes = section_read_at(binary->elf, symbol.st_value, size);
    if (bytes)
        memcpy(ret, bytes, size);
    return bytes;
}

int64_t variable_thread_slot(const Binary *binary, uint64_t offset)
{
    const GElf_Phdr *block = binary_find_program_header(binary, PT_TLS);

    if (!block || !binary_is_program(binary))
        return 0;

    uint64_t alignment = MAX(block->p_align, 1);
    if (binary->header.e_machine == EM_AARCH64)
        return (int64_t)(round_up(THREAD_HEADER_BYTES, alignment) + offset);
    return (int64_t)(offset - round_up(block->p_memsz, alignment));
}
