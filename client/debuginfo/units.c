/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libdw's dwarf_getscopes() walks a unit for each address, and its search for the unit relies on
 * .debug_aranges, which clang leaves out. So each unit that is hit gets an index of our own. */
#include "client/debuginfo/units.h"

#include <dwarf.h>

#define NESTING_MAX 512

static bool add_ranges(OwnedRanges *ranges, Dwarf_Die *die, size_t owner)
{
    Dwarf_Addr base, start, end;
    size_t before = ranges->n;

    /* Code that the linker dropped is left at address 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && end >= start)
            VECTOR_PUSH(ranges, { start, end, (uint32_t)owner, 0 });
    return ranges->n > before;
}

/* A scope has a higher number than those around it, and so comes after them. */
static int compare_ranges(const void *left, const void *right)
{
    const OwnedRange *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->owner, b->owner);
}

/* From the range with this number outwards, the first that ends after ADDRESS. */
static uint32_t first_reaching(const OwnedRanges *ranges, uint32_t id, uint64_t address)
{
    while (id && ranges->items[id - 1].end <= address)
        id = ranges->items[id - 1].outer;
    return id;
}

static void index_ranges(OwnedRanges *ranges)
{
    VECTOR_SORT(ranges, compare_ranges);
    for (uint32_t i = 0; i < ranges->n; i++)
        ranges->items[i].outer = first_reaching(ranges, i, ranges->items[i].start);
}

/* Ranges do not always nest as their scopes do, so all that hold the address are tried. */
uint32_t owned_ranges_find(const OwnedRanges *ranges, uint64_t address)
{
    uint32_t id = (uint32_t)VECTOR_UPPER_BOUND(ranges, start, address), owner = 0;

    for (int i = 0; i < NESTING_MAX && (id = first_reaching(ranges, id, address)); i++) {
        owner = MAX(owner, ranges->items[id - 1].owner);
        id = ranges->items[id - 1].outer;
    }
    return owner;
}

void unit_index_init(UnitIndex *index, Dwarf *dwarf, DwarfPackage *package)
{
    Dwarf_Die die;

    *index = (UnitIndex){ .package = package };
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (add_ranges(&index->ranges, &die, index->units.n + 1))
            VECTOR_PUSH(&index->units, { .die = die });
    index_ranges(&index->ranges);
}

void unit_index_done(UnitIndex *index)
{
    VECTOR_FOREACH(unit, &index->units) {
        vector_free(&unit->scopes);
        vector_free(&unit->ranges);
    }
    vector_free(&index->units);
    vector_free(&index->ranges);
    vector_free(&index->owners);
    map_free(&index->owner_by_die);
    map_free(&index->units_read);
}

/* A local class or a lambda has its code inside its function, and inside its type. */
static bool can_hold_code(int tag)
{
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return true;
    default:
        return false;
    }
}

static bool is_part_of_names(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_children(UnitIndex *index, Unit *unit, Dwarf_Die *parent, uint32_t outer,
                           size_t owner, int depth)
{
    Dwarf_Die die;

    if (depth == NESTING_MAX || dwarf_child(parent, &die) != 0)
        return;
    if (is_part_of_names(dwarf_tag(parent))) {
        VECTOR_PUSH(&index->owners, *parent);
        owner = index->owners.n;
    }
    do {
        int tag = dwarf_tag(&die);
        uint32_t scope = tag == DW_TAG_subprogram ? 0 : outer;

        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            add_ranges(&unit->ranges, &die, unit->scopes.n + 1)) {
            VECTOR_PUSH(&unit->scopes, { die, scope });
            scope = (uint32_t)unit->scopes.n;
        }
        if (owner && is_part_of_names(tag))
            map_put(&index->owner_by_die, (uintptr_t)die.addr, owner);
        if (can_hold_code(tag))
            index_children(index, unit, &die, scope, owner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

Dwarf_Die *unit_index_root(UnitIndex *index, Unit *unit)
{
    Dwarf_Die split = {};
    uint8_t type = 0;

    if (unit->root.cu)
        return &unit->root;

    if (index->package)
        dwarf_package_attach(index->package, &unit->die);
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    unit->root = type == DW_UT_skeleton && split.cu ? split : unit->die;
    return &unit->root;
}

void unit_index_scopes(UnitIndex *index, Unit *unit)
{
    if (TAKE_VALUE(unit->has_scopes, true))
        return;

    index_children(index, unit, unit_index_root(index, unit), 0, 0, 0);
    index_ranges(&unit->ranges);
}

void unit_index_owners(UnitIndex *index, Dwarf_Die *declaration)
{
    Unit unit = {};

    if (unit_index_find_owner(index, declaration) ||
        map_get(&index->units_read, (uintptr_t)declaration->cu) ||
        !dwarf_diecu(declaration, &unit.die, NULL, NULL))
        return;

    map_put(&index->units_read, (uintptr_t)declaration->cu, true);
    index_children(index, &unit, &unit.die, 0, 0, 0);
    vector_free(&unit.scopes);
    vector_free(&unit.ranges);
}

const Dwarf_Die *unit_index_find_owner(const UnitIndex *index, const Dwarf_Die *declaration)
{
    uint64_t id = map_get(&index->owner_by_die, (uintptr_t)declaration->addr);

    return id ? &index->owners.items[id - 1] : NULL;
}
