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

const GElf_Phdr *find_program_header(const Binary *binary, uint32_t type)
{
    VECTOR_FOREACH(header, &binary->program_headers)
        if (header->p_type == type)
            return header;
    return NULL;
}

static uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

int64_t variable_thread_slot(const Binary *binary, uint64_t offset)
{
    const GElf_Phdr *block = find_program_header(binary, PT_TLS);

    if (!block || !binary_is_program(binary))
        return 0;
    if (binary->header.e_machine == EM_AARCH64)
        return (int64_t)(align_up(THREAD_HEADER_BYTES, block->p_align) + offset);
    return (int64_t)(offset - align_up(block->p_memsz, block->p_align));
}
