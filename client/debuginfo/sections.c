/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/sections.h"

#include <dwarf.h>

Elf_Data *section_find(Elf *elf, const char *name)
{
    size_t names = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            !streq(elf_strptr(elf, names, header.sh_name) ?: "", name))
            continue;
        if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
            return NULL;

        Elf_Data *data = elf_getdata(section, NULL);
        return data && data->d_buf ? data : NULL;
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
