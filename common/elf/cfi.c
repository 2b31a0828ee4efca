/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/cfi.h"

#include <dwarf.h>
#include <xxhash.h>

#include "common/base/alloc.h"

#define RULES_MAX (1U << 18)
#define DEBUG_BYTES_MAX (256 * MIB)
#define REGISTERS_MAX 64

uint64_t cfi_table_load(CfiTable *table, Elf *elf)
{
    uint64_t eh_bytes = 0, debug_bytes = 0;
    bool has_eh_frame = false, has_debug_frame = false;
    size_t names = 0;

    *table = (CfiTable){};

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compressed;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && startswith(name, ".eh_frame")) {
            has_eh_frame |= streq(name, ".eh_frame");
            eh_bytes += MIN(header.sh_size, GIB);
        } else if (name && (startswith(name, ".debug_") || startswith(name, ".zdebug_"))) {
            has_debug_frame |= streq(name, ".debug_frame");
            if (has_debug_frame && gelf_getchdr(section, &compressed))
                header.sh_size = compressed.ch_size;
            debug_bytes += MIN(header.sh_size, GIB);
        }
    }

    /* Without that section, libdw reads the whole file and leaks the sections read before. */
    if (has_eh_frame || !elf_nextscn(elf, NULL))
        table->eh_frame = dwarf_getcfi_elf(elf);

    /* libdw cannot read .debug_frame without all the other debug sections. */
    if (!has_debug_frame || debug_bytes > DEBUG_BYTES_MAX)
        return eh_bytes;
    table->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    return eh_bytes + debug_bytes;
}

static void forget_rules(CfiTable *table)
{
    MAP_FOREACH(entry, &table->distinct) {
        CfiRule *rule = map_pointer(entry->value);
        free(rule->frame);
        free(rule);
    }
    map_free(&table->distinct);
    map_free(&table->rules);
}

void cfi_table_done(CfiTable *table)
{
    forget_rules(table);
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
}

static bool fits_32_bits(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

/* Returns whether the register is unchanged, or saved at a fixed distance from the CFA. */
static bool simplify_register(Dwarf_Frame *frame, int number, CfiRule *rule)
{
    Dwarf_Op storage[3], *ops;
    size_t n;

    if (dwarf_frame_register(frame, number, storage, &ops, &n) != 0)
        return false;

    /* libdw's defaults call some preserved registers undefined. They are unchanged too. */
    if (n == 0)
        return true;
    if (n > 2 || ops[0].atom != DW_OP_call_frame_cfa ||
        (n == 2 && (ops[1].atom != DW_OP_plus_uconst || !fits_32_bits(ops[1].number))))
        return false;
    return cfi_rule_add_saved(rule, number, n == 2 ? (int32_t)ops[1].number : 0);
}

static CfiKind simplify(Dwarf_Frame *frame, uint64_t preserved, CfiRule *rule)
{
    Dwarf_Op storage[3], *ops;
    size_t n;

    int column = dwarf_frame_info(frame, NULL, NULL, &rule->signal_frame);
    if (column < 0 || column >= REGISTERS_MAX ||
        dwarf_frame_register(frame, column, storage, &ops, &n) != 0)
        return CFI_NONE;
    if (n == 0 && ops)
        return CFI_OUTERMOST;
    rule->return_register = (uint8_t)column;

    if (dwarf_frame_cfa(frame, &ops, &n) != 0 || n == 0)
        return CFI_NONE;
    if (rule->signal_frame || n != 1 || ops->atom != DW_OP_bregx || ops->number >= REGISTERS_MAX ||
        !fits_32_bits(ops->number2))
        return CFI_COMPLEX;
    rule->cfa_register = (uint8_t)ops->number;
    rule->cfa_offset = (int32_t)ops->number2;

    for (int number = 0; number < REGISTERS_MAX; number++)
        if (((preserved >> number & 1) || number == column) &&
            !simplify_register(frame, number, rule))
            return CFI_COMPLEX;
    return CFI_SIMPLE;
}

static CfiRule *share_rule(CfiTable *table, const CfiRule *rule)
{
    uint64_t key = XXH3_64bits(rule, sizeof *rule);
    CfiRule *known;

    while ((known = map_get_pointer(&table->distinct, key)) &&
           memcmp((const void *)known, (const void *)rule, sizeof *rule) != 0)
        key++;
    if (!known)
        map_put_pointer(&table->distinct, key, known = memcpy(NEW(CfiRule), rule, sizeof *rule));
    return known;
}

void cfi_table_lookup(CfiTable *table, uint64_t address, uint64_t preserved, CfiRule *rule)
{
    _cleanup_free_ Dwarf_Frame *frame = NULL;

    if (dwarf_cfi_addrframe(table->eh_frame, address, &frame) == 0 ||
        dwarf_cfi_addrframe(dwarf_getcfi(table->dwarf), address, &frame) == 0)
        rule->kind = simplify(frame, preserved, rule);
    if (rule->kind == CFI_COMPLEX)
        rule->frame = TAKE_PTR(frame);
}

const CfiRule *cfi_table_remember(CfiTable *table, uint64_t key, const CfiRule *rule)
{
    if (table->rules.n == RULES_MAX)
        forget_rules(table);

    CfiRule *shared = share_rule(table, rule);
    map_put_pointer(&table->rules, key, shared);
    return shared;
}
