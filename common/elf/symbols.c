/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/symbols.h"

#include <xxhash.h>

#include "common/base/cursor.h"

typedef struct Candidate {
    Symbol symbol;
    uint64_t section_end;
    unsigned char binding;
} Candidate;

uint64_t symbol_table_load(SymbolTable *table, Elf *elf)
{
    Elf_Scn *chosen = NULL;

    *table = (SymbolTable){ .elf = elf };
    for (Elf_Scn *section = NULL; !table->complete && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)) {
            chosen = section;
            table->strings_section = header.sh_link;
            table->complete = header.sh_type == SHT_SYMTAB;
        }
    }

    Elf_Data *entries = elf_getdata(chosen, NULL);
    Elf_Data *strings = elf_getdata(elf_getscn(elf, table->strings_section), NULL);
    if (!entries || !strings)
        return 0;

    table->entries = entries;
    if (strings->d_buf)
        table->names_hash = XXH3_64bits(strings->d_buf, strings->d_size);
    return 2 * entries->d_size + strings->d_size;
}

void symbol_table_done(SymbolTable *table)
{
    vector_free(&table->symbols);
}

static bool read_candidate(const SymbolTable *table, const GElf_Sym *entry, Candidate *ret)
{
    int type = GELF_ST_TYPE(entry->st_info);
    GElf_Shdr section;

    /* Assembly routines often have neither a type nor a size. */
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        (entry->st_size == 0 && !table->complete && type == STT_NOTYPE) ||
        !gelf_getshdr(elf_getscn(table->elf, entry->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || entry->st_value - section.sh_addr >= section.sh_size)
        return false;

    /* Arm's mapping symbols ($x, $d) and local labels name no function. */
    const char *name = elf_strptr(table->elf, table->strings_section, entry->st_name);
    if (!name || !*name || (type == STT_NOTYPE && (*name == '$' || *name == '.')))
        return false;

    *ret = (Candidate){ .symbol = { entry->st_value, entry->st_size, name,
                                    GELF_ST_BIND(entry->st_info) == STB_LOCAL, .file = NULL },
                        .section_end = section.sh_addr + section.sh_size,
                        .binding = GELF_ST_BIND(entry->st_info) };
    return true;
}

/* By address, and among aliases the name that a programmer would know comes first. */
static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    return COMPARE(a->symbol.start, b->symbol.start)
               ?: COMPARE(a->symbol.size == 0, b->symbol.size == 0)
               ?: COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL)
               ?: COMPARE(strspn(a->symbol.name, "_"), strspn(b->symbol.name, "_"))
               ?: COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK)
               ?: COMPARE(strlen(a->symbol.name), strlen(b->symbol.name))
               ?: strcmp(a->symbol.name, b->symbol.name);
}

/* An STT_FILE entry precedes the local symbols of its file. With LTO, GCC writes a placeholder. */
static const char *read_file_name(const SymbolTable *table, const GElf_Sym *entry)
{
    const char *name = elf_strptr(table->elf, table->strings_section, entry->st_name);

    return name && *name && !streq(name, "<artificial>") ? name : NULL;
}

/* A linker also makes hidden symbols local, and gold puts those after an unrelated file's entry. */
static bool is_static(const GElf_Sym *entry)
{
    return GELF_ST_BIND(entry->st_info) == STB_LOCAL &&
           GELF_ST_VISIBILITY(entry->st_other) == STV_DEFAULT;
}

static void build_index(SymbolTable *table)
{
    _cleanup_vector_ VECTOR(Candidate) candidates = {};
    const char *file = NULL;
    GElf_Sym entry;

    table->indexed = true;
    for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
        Candidate candidate;

        if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
            file = read_file_name(table, &entry);
        } else if (read_candidate(table, &entry, &candidate)) {
            candidate.symbol.file = is_static(&entry) ? file : NULL;
            VECTOR_PUSH(&candidates, candidate);
        }
    }
    VECTOR_SORT(&candidates, compare_candidates);

    uint64_t covered = 0;
    for (size_t i = 0, next = 0; i < candidates.n; i = next) {
        Candidate *candidate = &candidates.items[i];
        Symbol symbol = candidate->symbol;

        while (next < candidates.n && candidates.items[next].symbol.start == symbol.start)
            next++;

        /* Only a complete table shows where a symbol without a size ends. */
        if (symbol.size == 0 && table->complete && symbol.start >= covered) {
            uint64_t end = next < candidates.n ? candidates.items[next].symbol.start : UINT64_MAX;
            symbol.size = MIN(end, candidate->section_end) - symbol.start;
        }
        if (symbol.size > 0 && symbol.start + symbol.size > covered) {
            covered = symbol.start + symbol.size;
            VECTOR_PUSH(&table->symbols, symbol);
        }
    }
}

const Symbol *symbol_table_find(SymbolTable *table, uint64_t address)
{
    if (!table->indexed)
        build_index(table);

    size_t after = VECTOR_UPPER_BOUND(&table->symbols, start, address);
    if (after == 0)
        return NULL;

    const Symbol *symbol = &table->symbols.items[after - 1];
    return address - symbol->start < symbol->size ? symbol : NULL;
}

bool symbol_table_find_name(const SymbolTable *table, const char *name, GElf_Sym *ret)
{
    const Elf_Data *strings = elf_getdata(elf_getscn(table->elf, table->strings_section), NULL);

    /* Most binaries are asked for a name that they lack, which this tells quickly. */
    if (!table->entries || !strings->d_buf ||
        !memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1))
        return false;

    Cursor names = cursor_make(strings->d_buf, strings->d_size);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
        Cursor at = cursor_at(names, entry.st_name);
        const void *text = cursor_take(&at, strlen(name) + 1);

        if (entry.st_shndx != SHN_UNDEF && text && memcmp(text, name, strlen(name) + 1) == 0) {
            *ret = entry;
            return true;
        }
    }
    return false;
}
