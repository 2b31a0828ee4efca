/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/unoptimized.h"

#include "client/debuginfo/die.h"

typedef struct Variables {
    bool has_parameter_in_frame, has_optimized;
} Variables;

static void note_variable(Dwarf_Die *die, Variables *variables)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t n;

    if (!dwarf_attr(die, DW_AT_location, &location))
        return;

    /* This fails for a list of locations. */
    if (dwarf_getlocation(&location, &operations, &n) != 0)
        variables->has_optimized = true;
    else if (n > 0 && dwarf_tag(die) == DW_TAG_formal_parameter && operations->atom == DW_OP_fbreg)
        variables->has_parameter_in_frame = true;
    else if (n > 0 && dwarf_tag(die) == DW_TAG_formal_parameter)
        variables->has_optimized |=
            operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31;
}

static void note_scope(Scope *scope, Variables *variables)
{
    Dwarf_Die child;

    for (int r = dwarf_child(&scope->die, &child); r == 0; r = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_formal_parameter || dwarf_tag(&child) == DW_TAG_variable)
            note_variable(&child, variables);
}

bool is_unoptimized(DebugFiles *files)
{
    UnitIndex *index = debug_files_units(files);
    Variables variables = {};

    VECTOR_FOREACH(unit, &index->units) {
        unit_index_scopes(index, unit);
        VECTOR_FOREACH(scope, &unit->scopes)
            note_scope(scope, &variables);
        if (variables.has_optimized)
            return false;
    }
    return variables.has_parameter_in_frame;
}
