/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Linkers lay these tables out in many ways, so a stub is known by its load from the global offset
 * table, and named after the relocation of that slot. */
#include "common/elf/stubs.h"

#include "common/base/cursor.h"

#define X86_64_STUB_STEP 8
#define AARCH64_BTI_C 0xd503245f

typedef struct Load {
    uint64_t stub, slot;
} Load;

static bool take_instruction(Cursor *code, const char *opcode, size_t operand_size)
{
    size_t size = strlen(opcode);

    return code->left >= size && memcmp(code->at, opcode, size) == 0 &&
           cursor_take(code, size + operand_size);
}

/* [endbr64;] [mov $index, %r11d;] [bnd] jmp *slot(%rip) */
static bool decode_x86_64(Cursor *code, uint64_t address, Load *ret)
{
    Cursor stub = *code;

    take_instruction(&stub, "\xf3\x0f\x1e\xfa", 0);
    take_instruction(&stub, "\x41\xbb", sizeof(uint32_t));
    take_instruction(&stub, "\xf2", 0);

    bool jumps = take_instruction(&stub, "\xff\x25", 0);
    int32_t distance = (int32_t)cursor_u32(&stub);
    size_t size = code->left - stub.left;

    *ret = (Load){ address, address + size + distance };
    cursor_take(code, jumps && size > X86_64_STUB_STEP ? 2 * X86_64_STUB_STEP : X86_64_STUB_STEP);
    return jumps && !stub.failed;
}

/* adrp x16, page; ldr x17, [x16, offset], perhaps after a landing pad. */
static bool decode_aarch64(Cursor *code, uint64_t address, Load *ret)
{
    uint32_t adrp = cursor_u32(code);
    bool has_pad = adrp == AARCH64_BTI_C;

    if (has_pad)
        adrp = cursor_u32(code);

    Cursor rest = *code;
    uint32_t ldr = cursor_u32(&rest);
    int32_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    uint64_t page = (address + (has_pad ? 4 : 0)) / 4096 + pages;

    *ret = (Load){ address, page * 4096 + (ldr >> 10 & 0xfff) * sizeof(uint64_t) };
    return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

typedef struct Machine {
    uint16_t number;
    bool (*decode)(Cursor *code, uint64_t address, Load *ret);
    uint64_t stub_size_max;
    uint32_t ifunc_relocation;
} Machine;

static const Machine machines[] = {
    { EM_X86_64, decode_x86_64, 16, R_X86_64_IRELATIVE },
    { EM_AARCH64, decode_aarch64, 24, R_AARCH64_IRELATIVE },
};

static const Machine *machine_of(Elf *elf)
{
    GElf_Ehdr header;

    ARRAY_FOREACH(machine, machines)
        if (gelf_getehdr(elf, &header) && header.e_machine == machine->number)
            return machine;
    return NULL;
}

static void add_stubs(StubTable *table, const Machine *machine, uint64_t start,
                      const Elf_Data *data)
{
    uint64_t end = start + data->d_size;

    for (Cursor code = cursor_make(data->d_buf, data->d_size); code.left > 0;) {
        Symbol *last = table->stubs.n > 0 ? &table->stubs.items[table->stubs.n - 1] : NULL;
        Load load;

        if (!machine->decode(&code, end - code.left, &load) || (last && load.stub <= last->start))
            continue;
        if (last)
            last->size = MIN(last->size, load.stub - last->start);
        VECTOR_PUSH(&table->stubs,
                    { load.stub, .size = MIN(machine->stub_size_max, end - load.stub) });
        map_put(&table->unnamed, load.slot, table->stubs.n);
    }
}

void stub_table_load(StubTable *table, Elf *elf)
{
    const Machine *machine = machine_of(elf);
    size_t names = 0;

    *table = (StubTable){ .elf = elf };
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; machine && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (!name || !(startswith(name, ".plt") || streq(name, ".iplt")))
            continue;

        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            add_stubs(table, machine, header.sh_addr, data);
    }
}

void stub_table_done(StubTable *table)
{
    vector_free(&table->stubs);
    map_free(&table->unnamed);
    texts_free(&table->names);
}

static const char *name_of_import(Elf *elf, const GElf_Shdr *relocations, const GElf_Rela *entry)
{
    Elf_Scn *symbols = elf_getscn(elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry->r_info), &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

/* The relocation has only the address of the function that picks one of its versions. */
static const char *name_of_ifunc(Elf *elf, SymbolTable *own, const GElf_Rela *entry)
{
    if (!own->elf)
        symbol_table_load(own, elf);

    const Symbol *symbol = symbol_table_find(own, entry->r_addend);
    return symbol ? symbol->name : NULL;
}

static void name_stubs(StubTable *table)
{
    _cleanup_(symbol_table_done) SymbolTable own = {};
    uint32_t ifunc_relocation = machine_of(table->elf)->ifunc_relocation;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(table->elf, section));) {
        GElf_Shdr header;
        GElf_Rela entry;

        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;

        Elf_Data *entries = elf_getdata(section, NULL);
        for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
            uint64_t number = map_get(&table->unnamed, entry.r_offset);
            if (!number)
                continue;

            const char *name = GELF_R_TYPE(entry.r_info) == ifunc_relocation
                                   ? name_of_ifunc(table->elf, &own, &entry)
                                   : name_of_import(table->elf, &header, &entry);
            if (name && *name) {
                char *text = must_asprintf("%.*s" STUB_SUFFIX, (int)strcspn(name, "@"), name);

                VECTOR_PUSH(&table->names, text);
                table->stubs.items[number - 1].name = text;
            }
            map_remove(&table->unnamed, entry.r_offset);
        }
    }
    map_free(&table->unnamed);
}

const Symbol *stub_table_find(StubTable *table, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(&table->stubs, start, address);
    const Symbol *stub = after > 0 ? &table->stubs.items[after - 1] : NULL;

    if (!stub || address - stub->start >= stub->size)
        return NULL;

    /* A large library has megabytes of relocations. */
    if (table->unnamed.n > 0)
        name_stubs(table);
    return stub->name ? stub : NULL;
}
