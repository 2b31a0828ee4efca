/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/package.h"

#include <stdio.h>
#include <sys/mman.h>

#include "client/debuginfo/die.h"
#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/vector.h"
#include "common/elf/sections.h"

#define FD_PATH_SIZE sizeof "/proc/self/fd/2147483647"

/* The sections that scopes need, by their number in the index. Version 2, for DWARF 4, has macros
 * under the number of the range lists. */
static const char *const section_names[] = {
    [DW_SECT_INFO] = ".debug_info.dwo",         [DW_SECT_ABBREV] = ".debug_abbrev.dwo",
    [DW_SECT_LINE] = ".debug_line.dwo",         [DW_SECT_STR_OFFSETS] = ".debug_str_offsets.dwo",
    [DW_SECT_RNGLISTS] = ".debug_rnglists.dwo",
};

struct DwarfPackage {
    Elf *elf;
    uint32_t version, n_columns;
    Map row_by_id;                  /* rows are numbered from 1 */
    Cursor columns, offsets, sizes; /* of 32-bit numbers; the last two have a row for each unit */
    Buffer program_strings;         /* in the place of the program's .debug_str */
};

/* An ELF file that is being written. */
typedef struct UnitFile {
    Elf *elf;
    Buffer names, strings, string_offsets;
} UnitFile;

static uint64_t skeleton_id(Dwarf_CU *unit)
{
    uint64_t id = 0;
    uint8_t type = 0;

    dwarf_cu_info(unit, NULL, &type, NULL, NULL, &id, NULL, NULL);
    return type == DW_UT_skeleton ? id : 0;
}

bool dwarf_has_skeletons(Dwarf *dwarf)
{
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0;)
        if (skeleton_id(unit))
            return true;
    return false;
}

static Cursor take_table(Cursor *index, uint64_t n, size_t item_size)
{
    const void *items = cursor_take_array(index, n, item_size);

    return cursor_make(items, index->failed ? 0 : n * item_size);
}

static uint32_t number_at(Cursor table, uint64_t index)
{
    cursor_take_array(&table, index, sizeof(uint32_t));
    return cursor_u32(&table);
}

static void read_index(DwarfPackage *package)
{
    Cursor index = section_cursor(section_find(package->elf, ".debug_cu_index"));

    package->version = cursor_u32(&index);
    package->n_columns = cursor_u32(&index);
    uint64_t n_cells = (uint64_t)cursor_u32(&index) * package->n_columns;
    uint32_t n_slots = cursor_u32(&index);

    Cursor ids = take_table(&index, n_slots, sizeof(uint64_t));
    Cursor rows = take_table(&index, n_slots, sizeof(uint32_t));
    package->columns = take_table(&index, package->n_columns, sizeof(uint32_t));
    package->offsets = take_table(&index, n_cells, sizeof(uint32_t));
    package->sizes = take_table(&index, n_cells, sizeof(uint32_t));

    while (!index.failed && ids.left > 0) {
        uint64_t id = cursor_u64(&ids);
        uint32_t row = cursor_u32(&rows);

        if (id && row)
            map_put(&package->row_by_id, id, row);
    }
}

static bool has_unit_of(const DwarfPackage *package, Dwarf *program)
{
    for (Dwarf_CU *unit = NULL; dwarf_get_units(program, unit, &unit, NULL, NULL, NULL, NULL) == 0;)
        if (map_get(&package->row_by_id, skeleton_id(unit)))
            return true;
    return false;
}

DwarfPackage *dwarf_package_open(Elf *elf)
{
    DwarfPackage *package = NEW(DwarfPackage);

    package->elf = elf;
    read_index(package);
    return package;
}

bool dwarf_package_bind(DwarfPackage *package, Dwarf *program)
{
    Elf_Data *strings = section_find(dwarf_getelf(program), ".debug_str");

    if (!strings || !has_unit_of(package, program))
        return false;

    buffer_append(&package->program_strings, strings->d_buf, strings->d_size);
    VECTOR_EXTEND(&package->program_strings, strings->d_size + FD_PATH_SIZE);
    section_replace(dwarf_getelf(program), ".debug_str", package->program_strings.items);
    return true;
}

void dwarf_package_free(DwarfPackage *package)
{
    if (!package)
        return;

    map_free(&package->row_by_id);
    vector_free(&package->program_strings);
    free(package);
}

/* Returns the part of a section that belongs to the unit in this ROW, which may be empty. */
static Cursor find_part(const DwarfPackage *package, uint64_t row, uint32_t section)
{
    Cursor all = section_cursor(section_find(package->elf, section_names[section]));

    for (uint32_t column = 0; column < package->n_columns; column++) {
        uint64_t cell = (row - 1) * package->n_columns + column;

        if (number_at(package->columns, column) == section) {
            cursor_take(&all, number_at(package->offsets, cell));
            return take_table(&all, number_at(package->sizes, cell), 1);
        }
    }
    return (Cursor){};
}

/* All units share the package's strings. The unit's file gets only those that it uses. */
static void copy_strings(UnitFile *file, const DwarfPackage *package, Cursor offsets)
{
    Cursor all = section_cursor(section_find(package->elf, ".debug_str.dwo"));
    size_t offset_size = sizeof(uint32_t);

    if (package->version >= 5 && offsets.left > 0) {
        const uint8_t *start = offsets.at;

        offsets = section_take_unit(&offsets, &offset_size);
        if (cursor_take(&offsets, 2 * sizeof(uint16_t))) /* the version, and padding */
            buffer_append(&file->string_offsets, start, offsets.at - start);
    }

    /* Only in a damaged file does a unit use a string many times. */
    while (offsets.left > 0 && file->strings.n <= 2 * all.left) {
        uint64_t offset = section_read_offset(&offsets, offset_size), new_offset = file->strings.n;
        Cursor string = all;

        cursor_take(&string, offset);
        buffer_append_string(&file->strings, cursor_string(&string));
        buffer_append(&file->string_offsets, &new_offset, offset_size);
    }
}

/* Returns the section's data, whose bytes must stay until the file is written. */
static Elf_Data *add_section(UnitFile *file, const char *name, uint32_t type, Cursor bytes)
{
    Elf_Scn *section = MUST(elf_newscn(file->elf));
    Elf_Data *data = MUST(elf_newdata(section));

    gelf_update_shdr(section, &(GElf_Shdr){ .sh_name = (uint32_t)file->names.n, .sh_type = type });
    buffer_append_string(&file->names, name);
    data->d_buf = (void *)bytes.at;
    data->d_size = bytes.left;
    data->d_align = 1;
    return data;
}

static void unit_file_done(UnitFile *file)
{
    elf_end(file->elf);
    vector_free(&file->names);
    vector_free(&file->strings);
    vector_free(&file->string_offsets);
}

bool dwarf_package_extract(const DwarfPackage *package, uint64_t id, int fd)
{
    uint64_t row = map_get(&package->row_by_id, id);
    _cleanup_(unit_file_done) UnitFile file = { .elf = elf_begin(fd, ELF_C_WRITE, NULL) };
    GElf_Ehdr header;

    if (!row || !gelf_getehdr(package->elf, &header) ||
        !gelf_newehdr(file.elf, header.e_ident[EI_CLASS]))
        return false;

    buffer_append_string(&file.names, "");
    for (uint32_t section = 0; section < ELEMENTSOF(section_names); section++) {
        Cursor part = section_names[section] ? find_part(package, row, section) : (Cursor){};

        if (section == DW_SECT_STR_OFFSETS) {
            copy_strings(&file, package, part);
            part = cursor_make(file.string_offsets.items, file.string_offsets.n);
        }
        if (part.left > 0)
            add_section(&file, section_names[section], SHT_PROGBITS, part);
    }
    add_section(&file, ".debug_str.dwo", SHT_PROGBITS,
                cursor_make(file.strings.items, file.strings.n));

    Elf_Data *names = add_section(&file, ".shstrtab", SHT_STRTAB, (Cursor){});
    names->d_buf = file.names.items;
    names->d_size = file.names.n;

    size_t n_sections = 0;
    elf_getshdrnum(file.elf, &n_sections);
    header.e_shstrndx = (uint16_t)(n_sections - 1);
    header.e_phnum = 0;
    return gelf_update_ehdr(file.elf, &header) && elf_update(file.elf, ELF_C_WRITE) > 0;
}

void dwarf_package_attach(DwarfPackage *package, Dwarf_Die *skeleton)
{
    const char *name = die_text(skeleton, DW_AT_dwo_name) ?: die_text(skeleton, DW_AT_GNU_dwo_name);
    uintptr_t name_offset = (uintptr_t)name - (uintptr_t)package->program_strings.items;

    if (name_offset >= package->program_strings.n - FD_PATH_SIZE)
        return;

    _cleanup_close_ int fd = memfd_create("dwo", MFD_CLOEXEC);
    if (fd < 0 || !dwarf_package_extract(package, skeleton_id(skeleton->cu), fd))
        return;

    /* libdw opens a split unit only by the name in its skeleton, so that is changed meanwhile. */
    char *path = (char *)package->program_strings.items + name_offset, saved[FD_PATH_SIZE];
    Dwarf_Die split;

    memcpy(saved, path, sizeof saved);
    snprintf(path, sizeof saved, "/proc/self/fd/%d", fd);
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    memcpy(path, saved, sizeof saved);
}
