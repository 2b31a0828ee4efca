/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/names-file.h"

#include <elf.h>

#include "common/base/text.h"

enum {
    SECTION_TEXT = 1,
    SECTION_SYMBOLS,
    SECTION_STRINGS,
    N_SECTIONS
};

static uint32_t add_string(Buffer *strings, const char *text)
{
    uint32_t offset = (uint32_t)strings->n;

    buffer_append_string(strings, text);
    return offset;
}

static void add_symbols(const Interner *names, Buffer *symbols, Buffer *strings)
{
    buffer_append(symbols, &(Elf64_Sym){}, sizeof(Elf64_Sym));
    for (uint32_t id = 1; id <= interner_count(names); id++) {
        _cleanup_free_ char *name = text_escape(interner_text(names, id));
        Elf64_Sym symbol = { add_string(strings, name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                             .st_shndx = SECTION_TEXT, .st_value = names_file_offset(id),
                             .st_size = names_file_offset(id + 1) - names_file_offset(id) };

        buffer_append(symbols, &symbol, sizeof symbol);
    }
}

/* The file has the headers, zeros in the place of the code, the symbols and the strings. */
void names_file_write(const Interner *names, uint16_t machine, FILE *stream)
{
    uint64_t start = names_file_offset(0), end = names_file_offset(interner_count(names) + 1);
    _cleanup_vector_ Buffer file = {}, symbols = {}, strings = {};
    Elf64_Shdr sections[N_SECTIONS] = { { .sh_name = add_string(&strings, "") } };
    Elf64_Phdr load = { PT_LOAD, PF_R | PF_X, .p_filesz = end, .p_memsz = end, .p_align = start };
    Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                       EV_CURRENT },
                          .e_type = ET_DYN,
                          .e_machine = machine,
                          .e_version = EV_CURRENT,
                          .e_phoff = sizeof header,
                          .e_shoff = sizeof header + sizeof load,
                          .e_ehsize = sizeof header,
                          .e_phentsize = sizeof load,
                          .e_phnum = 1,
                          .e_shentsize = sizeof *sections,
                          .e_shnum = N_SECTIONS,
                          .e_shstrndx = SECTION_STRINGS };

    add_symbols(names, &symbols, &strings);
    sections[SECTION_TEXT] = (Elf64_Shdr){ add_string(&strings, ".text"),
                                           SHT_PROGBITS,
                                           SHF_ALLOC | SHF_EXECINSTR,
                                           .sh_addr = start,
                                           .sh_offset = start,
                                           .sh_size = end - start };
    sections[SECTION_SYMBOLS] = (Elf64_Shdr){ add_string(&strings, ".symtab"),
                                              SHT_SYMTAB,
                                              .sh_offset = end,
                                              .sh_size = symbols.n,
                                              .sh_link = SECTION_STRINGS,
                                              .sh_info = 1,
                                              .sh_entsize = sizeof(Elf64_Sym) };
    sections[SECTION_STRINGS] =
        (Elf64_Shdr){ add_string(&strings, ".strtab"), SHT_STRTAB, .sh_offset = end + symbols.n };
    sections[SECTION_STRINGS].sh_size = strings.n;

    buffer_append(&file, &header, sizeof header);
    buffer_append(&file, &load, sizeof load);
    buffer_append(&file, sections, sizeof sections);
    VECTOR_EXTEND(&file, end);
    buffer_append(&file, symbols.items, symbols.n);
    buffer_append(&file, strings.items, strings.n);
    fwrite(file.items, 1, file.n, stream);
}
