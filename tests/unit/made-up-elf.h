/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes up ELF files with chosen functions and call frame information, for either processor. */
#pragma once

#include <dwarf.h>
#include <elf.h>

#include "common/base/vector.h"

/* Function number N starts at function_offset(N), in the file and by the linker's addresses. */
#define FUNCTION_BYTES 256
#define TEXT_OFFSET 4096

typedef struct MadeUpFunction {
    const char *name;
    const uint8_t *cfi; /* the instructions of its FDE; NULL if it has none */
    size_t cfi_size;
    bool is_signal_frame;
    const void *code; /* its first instructions; may be NULL */
    size_t code_size;
} MadeUpFunction;

/* Factors are 1 for code and -8 for data. */
#define WITH_CFI(...)                                                                              \
    .cfi = (const uint8_t[]){ __VA_ARGS__ }, .cfi_size = sizeof((uint8_t[]){ __VA_ARGS__ })

static inline uint64_t function_offset(size_t number)
{
    return TEXT_OFFSET + FUNCTION_BYTES * number;
}

static inline void made_up_u32(Buffer *out, size_t value)
{
    buffer_append(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

/* Pads the CIE or FDE that starts at START with DW_CFA_nop, and fills in its length. */
static inline void made_up_end_entry(Buffer *out, size_t start)
{
    size_t end = (out->n + 7) & ~(size_t)7;

    VECTOR_EXTEND(out, end);
    memcpy(out->items + start, &(uint32_t){ (uint32_t)(end - start - 4) }, sizeof(uint32_t));
}

/* Each FDE gets a CIE of its own, with the rules that hold at a function's first instruction. */
static inline void made_up_cfi(Buffer *out, uint16_t machine, const MadeUpFunction *function,
                               uint64_t address)
{
    static const uint8_t x86_64[] = { 16, 1, DW_EH_PE_udata4,    DW_CFA_def_cfa,
                                      7,  8, DW_CFA_offset | 16, 1 };
    static const uint8_t aarch64[] = { 30, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, 31, 0 };
    size_t cie = out->n;

    buffer_append(out, (uint8_t[]){ [8] = 1 }, 9); /* the length, the CIE's id, the version */
    buffer_append_string(out, function->is_signal_frame ? "zRS" : "zR");
    buffer_append(out, (uint8_t[]){ 1, 0x78 }, 2);
    if (machine == EM_X86_64)
        buffer_append(out, x86_64, sizeof x86_64);
    else
        buffer_append(out, aarch64, sizeof aarch64);
    made_up_end_entry(out, cie);

    size_t fde = out->n;
    made_up_u32(out, 0);
    made_up_u32(out, out->n - cie);
    made_up_u32(out, address);
    made_up_u32(out, FUNCTION_BYTES);
    buffer_append_varint(out, 0);
    buffer_append(out, function->cfi, function->cfi_size);
    made_up_end_entry(out, fde);
}

static inline Elf64_Shdr made_up_section(Buffer *file, uint32_t name, uint32_t type,
                                         const Buffer *contents)
{
    size_t offset = file->n, end = (offset + contents->n + 7) & ~(size_t)7;

    buffer_append(file, contents->items, contents->n);
    VECTOR_EXTEND(file, end);
    return (Elf64_Shdr){ name, type, .sh_offset = offset, .sh_size = contents->n,
                         .sh_addralign = 1 };
}

/* Fills the empty FILE. It has no build-id, and its entry point is the start of the file. */
static inline void made_up_elf(Buffer *file, uint16_t machine, const MadeUpFunction *functions,
                               size_t n)
{
    static const char section_names[] = "\0.text\0.eh_frame\0.symtab\0.strtab";
    _cleanup_vector_ Buffer strings = {}, symbols = {}, cfi = {};

    buffer_append(&strings, section_names, sizeof section_names);
    buffer_append(&symbols, &(Elf64_Sym){}, sizeof(Elf64_Sym));
    for (size_t i = 0; i < n; i++) {
        Elf64_Sym symbol = { (uint32_t)strings.n, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                             .st_shndx = 1, function_offset(i), FUNCTION_BYTES };

        buffer_append(&symbols, &symbol, sizeof symbol);
        buffer_append_string(&strings, functions[i].name);
        if (functions[i].cfi)
            made_up_cfi(&cfi, machine, &functions[i], function_offset(i));
    }
    made_up_u32(&cfi, 0);

    /* Every instruction is a call, so any aligned address can be returned to. */
    VECTOR_EXTEND(file, TEXT_OFFSET);
    while (file->n < function_offset(n))
        made_up_u32(file, machine == EM_X86_64 ? 0xd0ffd0ff : 0xd63f0000);
    for (size_t i = 0; i < n; i++)
        if (functions[i].code)
            memcpy(file->items + function_offset(i), functions[i].code, functions[i].code_size);

    Elf64_Shdr sections[5] = { [1] = { 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, TEXT_OFFSET,
                                       TEXT_OFFSET, .sh_size = n * FUNCTION_BYTES } };
    sections[2] = made_up_section(file, 7, SHT_PROGBITS, &cfi);
    sections[3] = made_up_section(file, 17, SHT_SYMTAB, &symbols);
    sections[3].sh_link = 4;
    sections[3].sh_entsize = sizeof(Elf64_Sym);
    sections[4] = made_up_section(file, 25, SHT_STRTAB, &strings);

    Elf64_Phdr load = { PT_LOAD, PF_R | PF_X, .p_filesz = file->n, .p_memsz = file->n };
    Elf64_Ehdr header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                            EV_CURRENT },
                          ET_DYN,
                          machine,
                          EV_CURRENT,
                          .e_phoff = sizeof header,
                          .e_shoff = file->n,
                          .e_ehsize = sizeof header,
                          .e_phentsize = sizeof load,
                          .e_phnum = 1,
                          .e_shentsize = sizeof *sections,
                          .e_shnum = ELEMENTSOF(sections),
                          .e_shstrndx = 4 };
    memcpy(file->items, &header, sizeof header);
    memcpy(file->items + sizeof header, &load, sizeof load);
    buffer_append(file, sections, sizeof sections);
}

/* Gives a FILE from made_up_elf() a build-id of four bytes. */
static inline void made_up_build_id(Buffer *file, const void *id)
{
    _cleanup_vector_ Buffer note = {}, sections = {};
    Elf64_Ehdr header;

    memcpy(&header, file->items, sizeof header);
    buffer_append(&sections, file->items + header.e_shoff, file->n - header.e_shoff);
    file->n = header.e_shoff;

    buffer_append(&note, &(Elf64_Nhdr){ sizeof ELF_NOTE_GNU, 4, NT_GNU_BUILD_ID },
                  sizeof(Elf64_Nhdr));
    buffer_append_string(&note, ELF_NOTE_GNU);
    buffer_append(&note, id, 4);
    Elf64_Shdr section = made_up_section(file, 0, SHT_NOTE, &note);

    header.e_shoff = file->n;
    header.e_shnum++;
    memcpy(file->items, &header, sizeof header);
    buffer_append(file, sections.items, sections.n);
    buffer_append(file, &section, sizeof section);
}
