/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/wide-discriminators.h"

#include <dwarf.h>

#include "common/base/map.h"
#include "common/elf/sections.h"

/* Discriminators from this one on are wide, and their replacements start here too. */
#define WIDE_MIN (UINT32_C(1) << 23)

typedef struct Replacer {
    WideDiscriminators *wide;
    const Elf_Data *section;
    Map replacements;
} Replacer;

/* OPERAND has at least four bytes, which is room for any replacement. */
static void replace(Replacer *replacer, Cursor operand, uint32_t original)
{
    WideDiscriminators *wide = replacer->wide;
    const Elf_Data *section = replacer->section;
    uint64_t value = map_get(&replacer->replacements, original);

    if (!value) {
        value = WIDE_MIN + wide->originals.n;
        map_put(&replacer->replacements, original, value);
        VECTOR_PUSH(&wide->originals, original);
    }
    if (!wide->copy)
        wide->copy = memcpy(MUST(malloc(section->d_size)), section->d_buf, section->d_size);

    uint8_t *out = wide->copy + (operand.at - (const uint8_t *)section->d_buf);
    for (size_t i = 0; i < operand.left; i++, value >>= 7)
        out[i] = (value & 0x7f) | (i + 1 < operand.left ? 0x80 : 0);
}

static void scan_extended_opcode(Replacer *replacer, Cursor *program)
{
    uint64_t length = cursor_varint(program);
    const uint8_t *bytes = cursor_take(program, length);

    if (program->failed || length == 0 || bytes[0] != DW_LNE_set_discriminator)
        return;

    Cursor operand = cursor_make(bytes + 1, length - 1), reader = operand;
    uint64_t value = cursor_varint(&reader);
    if (value >= WIDE_MIN)
        replace(replacer, operand, (uint32_t)value);
}

static void scan_table(Replacer *replacer, Cursor table, size_t offset_size)
{
    uint16_t version;
    uint8_t opcode_base;

    cursor_read(&table, &version, sizeof version);
    cursor_take(&table, version >= 5 ? 2 : 0); /* the sizes of an address and a segment selector */
    uint64_t header_size = section_read_offset(&table, offset_size);

    Cursor header = table;
    cursor_take(&header, version >= 4 ? 5 : 4); /* the parameters of special opcodes */
    cursor_read(&header, &opcode_base, sizeof opcode_base);
    const uint8_t *n_operands = cursor_take(&header, MAX(opcode_base, 1) - 1);

    cursor_take(&table, header_size);
    while (!header.failed && table.left > 0) {
        uint8_t opcode = cursor_u8(&table);

        if (opcode == 0)
            scan_extended_opcode(replacer, &table);
        else if (opcode == DW_LNS_fixed_advance_pc)
            cursor_take(&table, sizeof(uint16_t));
        else if (opcode < opcode_base)
            for (uint8_t i = 0; i < n_operands[opcode - 1]; i++)
                cursor_varint(&table);
    }
}

void wide_discriminators_replace(WideDiscriminators *wide, Elf *elf)
{
    Elf_Data *section = section_find(elf, ".debug_line");
    Replacer replacer = { wide, .section = section };

    for (Cursor tables = section_cursor(section); tables.left > 0;) {
        size_t offset_size;
        Cursor table = section_take_unit(&tables, &offset_size);

        scan_table(&replacer, table, offset_size);
    }
    map_free(&replacer.replacements);
    if (wide->copy)
        section_replace(elf, ".debug_line", wide->copy);
}

void wide_discriminators_done(WideDiscriminators *wide)
{
    free(wide->copy);
    vector_free(&wide->originals);
}

uint32_t wide_discriminators_get(const WideDiscriminators *wide, Dwarf_Line *row)
{
    unsigned value = 0;

    dwarf_linediscriminator(row, &value);
    if (value >= WIDE_MIN && value - WIDE_MIN < wide->originals.n)
        return wide->originals.items[value - WIDE_MIN];
    return value;
}
