/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libdw's dwarf_getscopes() walks a unit for each address, and its search for the unit relies on
 * .debug_aranges, which clang leaves out. So each unit that is hit gets an index of our own. */
#include "client/debuginfo/scopes.h"

#include <dwarf.h>

#include "client/debuginfo/die.h"
#include "common/base/intern.h"

#define NESTING_MAX 512
#define NAME_PARTS_MAX 16

typedef struct Range {
    uint64_t start, end;
    uint32_t owner; /* a unit or a scope, from 1 */
    uint32_t outer; /* the last range before it that reaches past its start, from 1 */
} Range;

typedef VECTOR(Range) Ranges;

/* A function, or one inlined call. */
typedef struct Scope {
    Dwarf_Die die;
    uint32_t caller; /* that it is inlined in, from 1 */
} Scope;

typedef struct Unit {
    Dwarf_Die die; /* with the line table; of split DWARF, the skeleton */
    bool is_indexed;
    VECTOR(Scope) scopes;
    Ranges ranges;
} Unit;

struct Scopes {
    VECTOR(Unit) units;
    Ranges ranges;
    Interner texts;
    Map path_by_pointer;
    VECTOR(Dwarf_Die) owners; /* the namespaces, types and functions that others are declared in */
    Map owner_by_die;
};

static bool add_ranges(Ranges *ranges, Dwarf_Die *die, size_t owner)
{
    Dwarf_Addr base, start, end;
    size_t before = ranges->n;

    /* Code that the linker dropped is left at address 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && end > start)
            VECTOR_PUSH(ranges, { start, end, (uint32_t)owner, 0 });
    return ranges->n > before;
}

/* A scope has a higher number than those around it, and so comes after them. */
static int compare_ranges(const void *left, const void *right)
{
    const Range *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->owner, b->owner);
}

/* From the range with this number outwards, the first that ends after ADDRESS. */
static uint32_t first_reaching(const Ranges *ranges, uint32_t id, uint64_t address)
{
    while (id && ranges->items[id - 1].end <= address)
        id = ranges->items[id - 1].outer;
    return id;
}

static void index_ranges(Ranges *ranges)
{
    VECTOR_SORT(ranges, compare_ranges);
    for (uint32_t i = 0; i < ranges->n; i++)
        ranges->items[i].outer = first_reaching(ranges, i, ranges->items[i].start);
}

/* Ranges do not always nest as their scopes do, so all that hold the address are tried. */
static uint32_t find_owner(const Ranges *ranges, uint64_t address)
{
    uint32_t id = (uint32_t)VECTOR_UPPER_BOUND(ranges, start, address), owner = 0;

    for (int i = 0; i < NESTING_MAX && (id = first_reaching(ranges, id, address)); i++) {
        owner = MAX(owner, ranges->items[id - 1].owner);
        id = ranges->items[id - 1].outer;
    }
    return owner;
}

Scopes *scopes_new(Dwarf *dwarf)
{
    Scopes *scopes = NEW(Scopes);
    Dwarf_Die die;

    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (add_ranges(&scopes->ranges, &die, scopes->units.n + 1))
            VECTOR_PUSH(&scopes->units, { .die = die });
    index_ranges(&scopes->ranges);
    return scopes;
}

void scopes_free(Scopes *scopes)
{
    VECTOR_FOREACH(unit, &scopes->units) {
        vector_free(&unit->scopes);
        vector_free(&unit->ranges);
    }
    vector_free(&scopes->units);
    vector_free(&scopes->ranges);
    interner_free(&scopes->texts);
    vector_free(&scopes->owners);
    map_free(&scopes->owner_by_die);
    map_free(&scopes->path_by_pointer);
    free(scopes);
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

static void index_children(Scopes *scopes, Unit *unit, Dwarf_Die *parent, uint32_t outer,
                           size_t owner, int depth)
{
    Dwarf_Die die;

    if (depth == NESTING_MAX || dwarf_child(parent, &die) != 0)
        return;
    if (is_part_of_names(dwarf_tag(parent))) {
        VECTOR_PUSH(&scopes->owners, *parent);
        owner = scopes->owners.n;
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
            map_put(&scopes->owner_by_die, (uintptr_t)die.addr, owner);
        if (can_hold_code(tag))
            index_children(scopes, unit, &die, scope, owner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(Scopes *scopes, Unit *unit)
{
    Dwarf_Die split = {};
    uint8_t type = 0;

    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    index_children(scopes, unit, type == DW_UT_skeleton && split.cu ? &split : &unit->die, 0, 0, 0);
    index_ranges(&unit->ranges);
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;

    for (int i = 0; i < NAME_PARTS_MAX; i++)
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
                                   ?: dwarf_attr(&die, DW_AT_specification, &attribute),
                               &die))
            break;
    return die;
}

/* A lambda's type has neither a name nor a line, but its members have the line. */
static char *name_part(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_name);
    Dwarf_Die member;
    uint64_t line = die_number(die, DW_AT_decl_line);

    if (name || dwarf_tag(die) == DW_TAG_namespace)
        return must_strdup(name ?: "(anonymous namespace)");
    for (int r = dwarf_child(die, &member); r == 0 && !line; r = dwarf_siblingof(&member, &member))
        line = die_number(&member, DW_AT_decl_line);
    return line ? must_asprintf("{lambda:%u}", (unsigned)line) : must_strdup("{lambda}");
}

static const char *function_name(Scopes *scopes, Dwarf_Die *function)
{
    const char *known =
        die_text(function, DW_AT_linkage_name) ?: die_text(function, DW_AT_MIPS_linkage_name);
    if (known || !die_text(function, DW_AT_name))
        return known;

    _cleanup_free_ char *name = name_part(function);
    Dwarf_Die die = declaration_of(*function);
    uint64_t owner;

    for (int i = 0;
         i < NAME_PARTS_MAX && (owner = map_get(&scopes->owner_by_die, (uintptr_t)die.addr)); i++) {
        die = declaration_of(scopes->owners.items[owner - 1]);

        _cleanup_free_ char *part = name_part(&die), *rest = TAKE_PTR(name);
        name = must_asprintf("%s::%s", part, rest);
    }
    return interner_text(&scopes->texts, intern(&scopes->texts, 0, name));
}

/* Takes out "." and "name/..", so that units in different directories agree on a header. */
static void simplify_path(char *path)
{
    char *root = path + (*path == '/'), *floor = root, *out = root;

    for (const char *at = root; *at; at += *at == '/') {
        size_t length = strcspn(at, "/");
        bool goes_up = length == 2 && startswith(at, "..");

        if (goes_up && out > floor) {
            out = memrchr(floor, '/', out - floor) ?: floor;
        } else if (length > 1 || (length == 1 && *at != '.')) {
            if (out > root)
                *out++ = '/';
            out = (char *)memmove(out, at, length) + length;
            floor = goes_up ? out : floor;
        }
        at += length;
    }
    *out = '\0';
}

static const char *full_path(Scopes *scopes, Unit *unit, const char *name)
{
    uint32_t id = (uint32_t)map_get(&scopes->path_by_pointer, (uintptr_t)name);

    if (name && !id) {
        const char *directory = die_text(&unit->die, DW_AT_comp_dir) ?: "";
        bool is_whole = *name == '/' || startswith(name, directory);
        _cleanup_free_ char *path =
            is_whole ? must_strdup(name) : must_asprintf("%s/%s", directory, name);

        simplify_path(path);
        id = intern(&scopes->texts, 0, path);
        map_put(&scopes->path_by_pointer, (uintptr_t)name, id);
    }
    return id ? interner_text(&scopes->texts, id) : NULL;
}

static SourcePlace place_of_call(Scopes *scopes, Unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files = NULL;

    dwarf_getsrcfiles(&unit->die, &files, NULL);
    const char *name = dwarf_filesrc(files, die_number(call, DW_AT_call_file), NULL, NULL);
    return (SourcePlace){ .file = full_path(scopes, unit, name),
                          .line = (uint32_t)die_number(call, DW_AT_call_line) };
}

/* With LTO or dwz, the declaration is in another unit than the code, with its own table of files.
 */
static const char *find_static_source(Scopes *scopes, Unit *unit, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Die owner;
    Dwarf_Word index;

    if (dwarf_hasattr_integrate(function, DW_AT_external) ||
        dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&owner, &files, NULL) != 0)
        return NULL;
    return full_path(scopes, unit, dwarf_filesrc(files, index, NULL, NULL));
}

size_t scopes_find(Scopes *scopes, uint64_t address, SourcePlace ret[INLINE_DEPTH_MAX])
{
    uint32_t id = find_owner(&scopes->ranges, address);
    if (!id)
        return 0;

    Unit *unit = &scopes->units.items[id - 1];
    if (!TAKE_VALUE(unit->is_indexed, true))
        index_unit(scopes, unit);

    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    size_t n = 0;

    dwarf_lineno(row, &line);
    ret[0] = (SourcePlace){ .file = full_path(scopes, unit, dwarf_linesrc(row, NULL, NULL)),
                            .line = line };
    for (id = find_owner(&unit->ranges, address); id; id = unit->scopes.items[id - 1].caller) {
        Scope *scope = &unit->scopes.items[id - 1];

        ret[n].function = function_name(scopes, &scope->die);
        ret[n].defined_in = find_static_source(scopes, unit, &scope->die);

        /* Past the limit, each call takes the place of the last. */
        if (scope->caller) {
            n = MIN(n + 1, INLINE_DEPTH_MAX - 1);
            ret[n] = place_of_call(scopes, unit, &scope->die);
        }
    }
    return n + 1;
}
