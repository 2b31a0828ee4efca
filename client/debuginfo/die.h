/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the attributes of a DWARF entry (DIE). A missing attribute reads as 0 or NULL. */
#pragma once

#include <elfutils/libdw.h>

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
