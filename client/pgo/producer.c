/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/producer.h"

#include "client/debuginfo/die.h"

#define FLOW_SENSITIVE_SYMBOL "__llvm_fs_discriminator__"

/* The string is such as "GNU C17 12.2.0 -O2". */
uint32_t producer_gcc_version(Dwarf_Die *unit)
{
    const char *language = startswith(die_text(unit, DW_AT_producer) ?: "", "GNU ");

    if (!language || startswith(language, "AS "))
        return 0;
    return (uint32_t)strtoul(strchrnul(language, ' '), NULL, 10);
}

bool program_is_flow_sensitive(DebugFiles *files)
{
    const SymbolTable *table = debug_files_symbols(files);
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(table->entries, i, &entry); i++)
        if (streq(elf_strptr(table->elf, table->strings_section, entry.st_name) ?: "",
                  FLOW_SENSITIVE_SYMBOL))
            return true;
    return false;
}

static uint32_t bits(uint32_t value, unsigned first, unsigned n)
{
    return value >> first & ((UINT32_C(1) << n) - 1);
}

/* LLVM packs numbers into a discriminator: one bit for a zero, or else 7 or 14. */
static uint32_t take_llvm_part(uint32_t *packed)
{
    uint32_t value = *packed;

    if (bits(value, 0, 1)) {
        *packed >>= 1;
        return 0;
    }
    if (!bits(value, 6, 1)) {
        *packed >>= 7;
        return bits(value, 1, 5);
    }
    *packed >>= 14;
    return bits(value, 7, 7) << 5 | bits(value, 1, 5);
}

static Discriminator decode_llvm(uint32_t value, bool is_flow_sensitive)
{
    /* With pseudo probes, a call has its probe's number here, and a small base beside that. LLVM
     * looks a call up by the number if the base did not fit. */
    if (bits(value, 0, 3) == 7 && value > UINT8_MAX && !is_flow_sensitive)
        return (Discriminator){ bits(value, 28, 1) ? bits(value, 16, 3) : bits(value, 3, 16), 0,
                                1 };
    if (is_flow_sensitive)
        return (Discriminator){ bits(value, 0, 8), value >> 8, 1 };

    Discriminator result;
    result.base = take_llvm_part(&value);
    result.factor = take_llvm_part(&value) ?: 1;
    result.copy = take_llvm_part(&value);
    return result;
}

Discriminator discriminator_decode(Producer producer, uint32_t value)
{
    if (!producer.gcc)
        return decode_llvm(value, producer.is_flow_sensitive);

    /* GCC 16 puts a base above 255 where a vectorized loop has its factor, but gives such a loop
     * the number of a copy too. */
    if (producer.gcc >= GCC_WITH_VERSION_3 && bits(value, 15, 11))
        return (Discriminator){ bits(value, 0, 8), bits(value, 15, 11), bits(value, 8, 7) ?: 1 };
    return (Discriminator){ value, 0, 1 };
}
