/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the attributes of a DWARF entry (DIE). A missing attribute reads as 0 or NULL. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#define DIE_REFERENCES_MAX 16

static inline uint64_t die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* Also looks in the entry's abstract origin and its declaration. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline const char *die_linkage_name(Dwarf_Die *die)
{
    return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

static inline uint32_t die_declared_line(Dwarf_Die *die)
{
    int line = 0;

    dwarf_decl_line(die, &line);
    return (uint32_t)line;
}

/* Follows the references to an abstract origin, and with DECLARATIONS those to a declaration. */
static inline Dwarf_Die die_follow(Dwarf_Die die, bool declarations)
{
    Dwarf_Attribute memory;

    for (int i = 0; i < DIE_REFERENCES_MAX; i++) {
        Dwarf_Attribute *reference = dwarf_attr(&die, DW_AT_abstract_origin, &memory);

        if (!reference && declarations)
            reference = dwarf_attr(&die, DW_AT_specification, &memory);
        if (!dwarf_formref_die(reference, &die))
            break;
    }
    return die;
}

/* The entry that all copies of a function share. */
static inline Dwarf_Die die_origin(Dwarf_Die die)
{
    return die_follow(die, false);
}

/* The entry that is inside the function's class or namespace. */
static inline Dwarf_Die die_declaration(Dwarf_Die die)
{
    return die_follow(die, true);
}

/* With LTO or dwz, a declaration is in another unit than the code, with its own table of files.
 * dwarf_decl_file() overlooks that. */
static inline const char *die_declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Die unit;
    Dwarf_Word index;

    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}
