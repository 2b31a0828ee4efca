/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/stamp.h"

#include <inttypes.h>

#include "client/debuginfo/sections.h"

#define STAMP_PREFIX "profd_pgo_"

ShortText stamp_name(uint64_t profile_id)
{
    ShortText name;

    snprintf(name.text, sizeof name.text, STAMP_PREFIX "%016" PRIx64, profile_id);
    return name;
}

static void note_text(const char *text, size_t length, const char *own, Stamp *stamp)
{
    const char *found = memmem(text, length, STAMP_PREFIX, strlen(STAMP_PREFIX));

    if (found && *stamp != STAMP_OTHER)
        *stamp = memmem(text, length, own, strlen(own)) ? STAMP_SAME : STAMP_OTHER;
}

Stamp stamp_find(DebugFiles *files, uint64_t profile_id)
{
    const SymbolTable *table = debug_files_symbols(files);
    const Binary *code = debug_files_code(files);
    const Elf_Data *lines = code ? section_find(code->elf, ".GCC.command.line") : NULL;
    Stamp stamp = table->complete ? STAMP_NONE : STAMP_STRIPPED;
    ShortText own = stamp_name(profile_id);
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
        const char *name = elf_strptr(table->elf, table->strings_section, entry.st_name);

        if (name && entry.st_shndx == SHN_ABS && GELF_ST_TYPE(entry.st_info) != STT_FILE)
            note_text(name, strlen(name), own.text, &stamp);
    }
    for (size_t at = 0, length; lines && lines->d_buf && at < lines->d_size; at += length + 1) {
        length = strnlen((const char *)lines->d_buf + at, lines->d_size - at);
        note_text((const char *)lines->d_buf + at, length, own.text, &stamp);
    }
    return stamp;
}

const char *stamp_describe(Stamp stamp)
{
    static const char *const texts[] = {
        [STAMP_SAME] = "was built with the profile",
        [STAMP_OTHER] = "was built with another profile",
        [STAMP_NONE] = "was built without the profile",
        [STAMP_STRIPPED] = "is stripped, and shows no profile; check it before it is stripped",
    };

    return texts[stamp];
}
