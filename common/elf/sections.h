/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Access to the bytes of an ELF file's sections, for the tables that libdw does not read. */
#pragma once

#include <gelf.h>

#include "common/base/cursor.h"

/* Returns NULL if no section has this NAME. */
Elf_Scn *section_find_header(Elf *elf, const char *name, GElf_Shdr *ret);

/* Returns the SIZE bytes at a virtual address, which ELF then owns, or NULL. */
const void *section_read_at(Elf *elf, uint64_t address, uint64_t size);

/* Returns the decompressed data of the section with this NAME, or NULL. */
Elf_Data *section_find(Elf *elf, const char *name);

/* Makes libdw read BYTES in the place of a section that section_find() has found. They have at
 * least the section's size, and must outlive all reads of it. */
void section_replace(Elf *elf, const char *name, void *bytes);

/* DATA may be NULL. */
static inline Cursor section_cursor(const Elf_Data *data)
{
    return data ? cursor_make(data->d_buf, data->d_size) : (Cursor){};
}

/* Takes a length and that many bytes, as at the start of each DWARF unit, and returns those bytes.
 * *RET_OFFSET_SIZE is 4, or 8 for 64-bit DWARF. */
Cursor section_take_unit(Cursor *section, size_t *ret_offset_size);

/* Reads a DWARF offset, of the OFFSET_SIZE that section_take_unit() has given. */
static inline uint64_t section_read_offset(Cursor *unit, size_t offset_size)
{
    return offset_size == sizeof(uint64_t) ? cursor_u64(unit) : cursor_u32(unit);
}
