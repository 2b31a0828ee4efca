/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/code-copy.h"

#define SMALL_SECTION_BYTES (64 * KIB)
#define COPY_BYTES_MAX (32 * MIB)
#define PIECES_MAX 4096
#define FUNCTION_ALIGNMENT_MAX 64
/* Gaps that are this close to each other are copied as one piece. */
#define JOIN_BYTES 256

typedef struct GapSearch {
    FunctionBounds gaps;
    uint64_t position, end; /* what is left of the section */
} GapSearch;

static bool is_padding(uint64_t start, uint64_t end)
{
    return end - start < MIN(end & -end, FUNCTION_ALIGNMENT_MAX);
}

/* Notes the gap before COVERED, and moves past that range. */
static void pass_covered(GapSearch *search, AddressRange covered)
{
    uint64_t start = search->position, end = MIN(covered.start, search->end);
    AddressRange *last = search->gaps.n > 0 ? &search->gaps.items[search->gaps.n - 1] : NULL;

    search->position = MAX(start, covered.start + covered.size);
    if (end <= start || is_padding(start, end))
        return;
    if (last && start - (last->start + last->size) <= JOIN_BYTES)
        last->size = end - last->start;
    else
        VECTOR_PUSH(&search->gaps, { start, end - start });
}

static void find_gaps(GapSearch *search, const FunctionBounds *functions, AddressRange covered)
{
    size_t after = VECTOR_UPPER_BOUND(functions, start, search->position);

    for (size_t i = after - (after > 0); i < functions->n && search->position < search->end; i++) {
        if (covered.start <= functions->items[i].start)
            pass_covered(search, covered);
        pass_covered(search, functions->items[i]);
    }
    pass_covered(search, covered);
    pass_covered(search, (AddressRange){ search->end, 0 });
}

static uint64_t copy_section(CodeCopy *copy, Elf *elf, const GElf_Shdr *header,
                             const FunctionBounds *gaps, uint64_t room)
{
    uint64_t used = 0;

    VECTOR_FOREACH(gap, gaps) {
        if (gap->size > room - used || copy->n == PIECES_MAX)
            continue;

        int64_t offset = (int64_t)(header->sh_offset + gap->start - header->sh_addr);
        const Elf_Data *data = elf_getdata_rawchunk(elf, offset, gap->size, ELF_T_BYTE);
        if (data && data->d_buf) {
            VECTOR_PUSH(copy, { gap->start, gap->size, data->d_buf });
            used += gap->size;
        }
    }
    return used;
}

uint64_t code_copy_load(CodeCopy *copy, Elf *elf, const FunctionBounds *functions,
                        AddressRange covered)
{
    uint64_t used = 0, end = 0;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
            !(header.sh_flags & SHF_EXECINSTR) || header.sh_addr < end ||
            header.sh_addr + header.sh_size <= header.sh_addr)
            continue;

        end = header.sh_addr + header.sh_size;
        GapSearch search = { .position = header.sh_addr, .end = end };
        if (header.sh_size <= SMALL_SECTION_BYTES)
            VECTOR_PUSH(&search.gaps, { header.sh_addr, header.sh_size });
        else
            find_gaps(&search, functions, covered);
        used += copy_section(copy, elf, &header, &search.gaps, COPY_BYTES_MAX - used);
        vector_free(&search.gaps);
    }
    return used;
}

Cursor code_copy_at(const CodeCopy *copy, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(copy, start, address);
    if (after == 0)
        return (Cursor){};

    const CodePiece *piece = &copy->items[after - 1];
    return cursor_at(cursor_make(piece->bytes, piece->size), address - piece->start);
}
