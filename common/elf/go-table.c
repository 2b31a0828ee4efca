/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The layouts are those of pcHeader, _func and moduledata in Go's package runtime. */
#include "common/elf/go-table.h"

#include "common/elf/sections.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_WRITES_SP 2
/* The offset of `text` in moduledata. */
#define MODULE_TEXT 176
/* Bounds the time that one lookup in a hostile table takes. */
#define STEPS_MAX 65536

typedef struct GoHeader {
    uint32_t magic;
    uint16_t zero;
    uint8_t instruction_bytes, pointer_bytes;
    uint64_t n_functions, n_files, text;
    uint64_t names, units, files, values, functions; /* offsets from the header */
} GoHeader;

/* Go 1.18 and 1.19 have no `start_line`. */
typedef struct GoRecord {
    uint32_t entry, name, arguments, defer_return;
    uint32_t frame_sizes, files, lines, n_tables, unit, start_line;
} GoRecord;

static bool is_header(const GoHeader *header)
{
    return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && header->zero == 0 &&
           (header->instruction_bytes == 1 || header->instruction_bytes == 4) &&
           header->pointer_bytes == sizeof(uint64_t) && header->names >= sizeof *header &&
           header->names < header->functions;
}

/* In a position-independent file, a pointer's value may be only in its relocation. */
static uint64_t read_pointer(Elf *elf, uint64_t address)
{
    const void *bytes = section_read_at(elf, address, sizeof(uint64_t));
    Cursor stored = cursor_make(bytes, bytes ? sizeof(uint64_t) : 0);
    uint64_t value = cursor_u64(&stored);
    if (value)
        return value;

    Elf_Data *relocations = section_find(elf, ".rela.dyn") ?: section_find(elf, ".rela");
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
        if (relocation.r_offset == address)
            return (uint64_t)relocation.r_addend;
    return 0;
}

/* Since Go 1.26, only the module's data has the address of the first function. */
static uint64_t find_text(Elf *elf, uint64_t header_address)
{
    GElf_Shdr module;

    if (section_find_header(elf, ".go.module", &module))
        return read_pointer(elf, module.sh_addr + MODULE_TEXT);
    return read_pointer(elf, header_address + offsetof(GoHeader, text));
}

static uint32_t word_at(Cursor table, uint64_t index)
{
    table = cursor_at(table, index * sizeof(uint32_t));
    return cursor_u32(&table);
}

/* The table of functions has pairs of an entry address and the offset of a record. */
static uint32_t entry_of(const GoTable *table, uint64_t index)
{
    return word_at(table->functions, 2 * index);
}

static bool parse_table(GoTable *table, Elf *elf, Cursor bytes, uint64_t address)
{
    GoHeader header;

    cursor_read(&(Cursor){ bytes.at, bytes.left, false }, &header, sizeof header);
    if (!is_header(&header))
        return false;

    Cursor functions = cursor_at(bytes, header.functions);
    if (header.n_functions >= functions.left / (2 * sizeof(uint32_t)))
        return false;

    *table = (GoTable){ .names = cursor_at(bytes, header.names),
                        .units = cursor_at(bytes, header.units),
                        .files = cursor_at(bytes, header.files),
                        .values = cursor_at(bytes, header.values),
                        .functions = functions,
                        .n_functions = header.n_functions,
                        .instruction_bytes = header.instruction_bytes,
                        .has_start_lines = header.magic == MAGIC_1_20 };
    table->text.start = find_text(elf, address);
    table->text.size = table->text.start ? entry_of(table, table->n_functions) : 0;
    return true;
}

uint64_t go_table_load(GoTable *table, Elf *elf)
{
    /* A C linker merges the second of these into the third. */
    static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
                                            ".data.rel.ro" };
    GElf_Shdr header;

    *table = (GoTable){};
    if (!section_find_header(elf, ".go.buildinfo", &header))
        return 0;

    ARRAY_FOREACH(name, sections) {
        Cursor bytes = section_cursor(elf_rawdata(section_find_header(elf, *name, &header), NULL));

        for (size_t offset = 0; bytes.at && offset < bytes.left; offset += sizeof(uint64_t))
            if (parse_table(table, elf, cursor_at(bytes, offset), header.sh_addr + offset))
                return bytes.left;
    }
    return 0;
}

static const char *string_at(Cursor table, uint32_t offset)
{
    table = cursor_at(table, offset);
    return cursor_string(&table);
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *ret)
{
    uint64_t offset = address - table->text.start, low = 0, high = table->n_functions;

    if (offset >= table->text.size)
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        *(entry_of(table, middle) <= offset ? &low : &high) = middle;
    }

    Cursor cursor = cursor_at(table->functions, word_at(table->functions, 2 * low + 1));
    uint32_t entry = entry_of(table, low), end = entry_of(table, high);
    GoRecord record = {};

    cursor_read(&cursor, &record,
                table->has_start_lines ? sizeof record : offsetof(GoRecord, start_line));
    cursor_u8(&cursor); /* the function's id, whose numbers change between releases */
    uint8_t flags = cursor_u8(&cursor);
    if (cursor.failed || offset < entry || offset >= end)
        return false;

    *ret = (GoFunction){ .start = table->text.start + entry,
                         .size = end - entry,
                         .name = string_at(table->names, record.name),
                         .writes_sp = flags & FLAG_WRITES_SP,
                         .start_line = record.start_line,
                         .frame_sizes = record.frame_sizes,
                         .files = record.files,
                         .lines = record.lines,
                         .unit = record.unit };
    return true;
}

bool go_table_has_name(const GoTable *table, const char *name)
{
    return table->names.left > 0 &&
           memmem(table->names.at, table->names.left, name, strlen(name) + 1);
}

/* Looks DISTANCE from a function's start up in the list at OFFSET, which has pairs of a change of
 * the value and the length of code for which that holds. Returns -1 if there is no value. */
static int32_t find_value(const GoTable *table, uint32_t offset, uint64_t distance)
{
    Cursor pairs = cursor_at(table->values, offset);
    uint32_t value = UINT32_MAX;
    uint64_t end = 0;

    for (int i = 0; offset > 0 && i < STEPS_MAX; i++) {
        uint32_t change = (uint32_t)cursor_varint(&pairs);
        if (change == 0 && i > 0)
            break;

        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_varint(&pairs) * table->instruction_bytes;
        if (distance < end)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address)
{
    return find_value(table, function->frame_sizes, address - function->start);
}

const char *go_table_line(const GoTable *table, const GoFunction *function, uint64_t address,
                          uint32_t *ret_line)
{
    int32_t file = find_value(table, function->files, address - function->start);
    int32_t line = find_value(table, function->lines, address - function->start);

    if (file < 0 || line <= 0)
        return NULL;

    const char *name =
        string_at(table->files, word_at(table->units, (uint64_t)function->unit + file));
    *ret_line = (uint32_t)line;
    return *name ? name : NULL;
}
