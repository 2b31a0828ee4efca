/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/function-bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/map.h"
#include "common/elf/sections.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

/* Reads a number in one of the DW_EH_PE_* formats that linkers use for addresses. */
static uint64_t take_number(Cursor *cursor, uint8_t encoding, bool is_32_bit)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return is_32_bit ? cursor_u32(cursor) : cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* Returns the encoding of the addresses in the FDEs that refer to CIE. */
static uint8_t address_encoding(const Dwarf_CIE *cie, bool is_32_bit)
{
    Cursor data = cursor_make(cie->augmentation_data, cie->augmentation_data_size);

    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            take_number(&data, cursor_u8(&data), is_32_bit);
    }
    return DW_EH_PE_absptr;
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const AddressRange *)left)->start, ((const AddressRange *)right)->start);
}

/* One entry covers all the stubs of a PLT, which are no function. */
static void remove_stubs(FunctionBounds *bounds, Elf *elf)
{
    static const char *const sections[] = { ".plt", ".plt.got", ".plt.sec" };
    GElf_Shdr header;

    ARRAY_FOREACH(name, sections) {
        size_t kept = 0;

        if (!section_find_header(elf, *name, &header))
            continue;
        VECTOR_FOREACH(function, bounds)
            if (function->start - header.sh_addr >= header.sh_size)
                bounds->items[kept++] = *function;
        bounds->n = kept;
    }
}

uint64_t function_bounds_load(FunctionBounds *bounds, Elf *elf)
{
    _cleanup_(map_free) Map encodings = {}; /* by the offset of a CIE: 1 more than its encoding */
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    bool is_32_bit = gelf_getclass(elf) == ELFCLASS32;
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(section_find_header(elf, ".eh_frame", &header), NULL);
    Dwarf_CFI_Entry entry;

    if (!data || !data->d_buf)
        return 0;

    for (Dwarf_Off offset = 0, next = 0;
         dwarf_next_cfi(ident, data, true, offset, &next, &entry) == 0; offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            map_put(&encodings, offset, address_encoding(&entry.cie, is_32_bit) + 1);
            continue;
        }

        uint8_t encoding = (uint8_t)(map_get(&encodings, entry.fde.CIE_pointer) - 1);
        Cursor fde = cursor_make(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t start = take_number(&fde, encoding, is_32_bit);
        uint64_t size = take_number(&fde, encoding, is_32_bit);

        if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
            start += header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
        if (!fde.failed && start + size > start)
            VECTOR_PUSH(bounds, { start, size });
    }
    remove_stubs(bounds, elf);
    VECTOR_SORT(bounds, compare_ranges);
    return bounds->capacity * sizeof *bounds->items;
}

const AddressRange *function_bounds_find(const FunctionBounds *bounds, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(bounds, start, address);
    if (after == 0)
        return NULL;

    const AddressRange *function = &bounds->items[after - 1];
    return address - function->start < function->size ? function : NULL;
}
