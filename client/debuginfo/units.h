/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An index of a binary's compilation units, and of the scopes in each, by address. A scope is a
 * function or one inlined call. Units and scopes are numbered from 1, and 0 stands for none. */
#pragma once

#include "client/debuginfo/package.h"
#include "common/base/map.h"
#include "common/base/vector.h"

typedef struct OwnedRange {
    uint64_t start, end;
    uint32_t owner; /* a unit or a scope */
    uint32_t outer; /* the last range before it that reaches past its start, from 1 */
} OwnedRange;

/* Sorted by start. GCC gives a scope an empty range where it has statements but no code. */
typedef VECTOR(OwnedRange) OwnedRanges;

typedef struct Scope {
    Dwarf_Die die;
    uint32_t caller; /* the scope that it is inlined in, which has a lower number */
} Scope;

typedef struct Unit {
    Dwarf_Die die; /* with the line table; of split DWARF, the skeleton */

    /* Filled in by unit_index_scopes(). */
    VECTOR(Scope) scopes;
    OwnedRanges ranges;

    /* Private. */
    Dwarf_Die root;
    bool has_scopes;
} Unit;

typedef struct UnitIndex {
    VECTOR(Unit) units; /* those that have code */
    OwnedRanges ranges;

    /* Private. */
    DwarfPackage *package;
    VECTOR(Dwarf_Die) owners;
    Map owner_by_die;
    Map units_read; /* by unit_index_owners() */
} UnitIndex;

/* DWARF and PACKAGE may be NULL. */
void unit_index_init(UnitIndex *index, Dwarf *dwarf, DwarfPackage *package);
void unit_index_done(UnitIndex *index);

/* Returns the entry that has the unit's producer and scopes: of split DWARF, the split unit. */
Dwarf_Die *unit_index_root(UnitIndex *index, Unit *unit);

/* Reads the unit's scopes, unless that has been done. */
void unit_index_scopes(UnitIndex *index, Unit *unit);

/* Reads the unit that has DECLARATION, for unit_index_find_owner(). With LTO that has no code. */
void unit_index_owners(UnitIndex *index, Dwarf_Die *declaration);

/* Returns the namespace, type or function in which DECLARATION is, or NULL. It knows only the units
 * that have been read. */
const Dwarf_Die *unit_index_find_owner(const UnitIndex *index, const Dwarf_Die *declaration);

/* Returns the unit, or the innermost scope, that has the code at ADDRESS. */
uint32_t owned_ranges_find(const OwnedRanges *ranges, uint64_t address);
