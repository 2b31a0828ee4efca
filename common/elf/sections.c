/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/sections.h"

#include <dwarf.h>

Elf_Scn *section_find_header(Elf *elf, const char *name, GElf_Shdr *ret)
{
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, ret) && streq(elf_strptr(elf, names, ret->sh_name) ?: "", name))
            return section;
    return NULL;
}

Elf_Data *section_find(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = section_find_header(elf, name, &header);

    if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return NULL;

    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

void section_replace(Elf *elf, const char *name, void *bytes)
{
    GElf_Shdr header;
    Elf_Scn *section = section_find_header(elf, name, &header);

    /* libelf has two descriptors for a section. Which one libdw holds depends on its version. */
    Elf_Data *descriptors[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };
    ARRAY_FOREACH(data, descriptors)
        if (*data)
            (*data)->d_buf = bytes;
}

const void *section_read_at(Elf *elf, uint64_t address, uint64_t size)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
            continue;

        uint64_t offset = address - header.sh_addr;
        Elf_Data *data =
            size <= header.sh_size - offset
                ? elf_getdata_rawchunk(elf, (int64_t)(header.sh_offset + offset), size, ELF_T_BYTE)
                : NULL;
        return data ? data->d_buf : NULL;
    }
    return NULL;
}

Cursor section_take_unit(Cursor *section, size_t *ret_offset_size)
{
    uint64_t length = cursor_u32(section);

    *ret_offset_size = sizeof(uint32_t);
    if (length == DWARF3_LENGTH_64_BIT) {
        *ret_offset_size = sizeof(uint64_t);
        length = cursor_u64(section);
    }

    const void *bytes = cursor_take(section, length);
    return cursor_make(bytes, section->failed ? 0 : length);
}
