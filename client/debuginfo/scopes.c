/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/scopes.h"

#include <dwarf.h>

#include "client/debuginfo/die.h"
#include "common/base/intern.h"

#define NAME_PARTS_MAX 16

struct Scopes {
    UnitIndex *index;
    Interner texts;
    Map path_by_pointer;
};

Scopes *scopes_new(UnitIndex *index)
{
    Scopes *scopes = NEW(Scopes);

    scopes->index = index;
    return scopes;
}

void scopes_free(Scopes *scopes)
{
    interner_free(&scopes->texts);
    map_free(&scopes->path_by_pointer);
    free(scopes);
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
    const char *known = die_linkage_name(function);
    if (known || !die_text(function, DW_AT_name))
        return known;

    _cleanup_free_ char *name = name_part(function);
    Dwarf_Die die = die_declaration(*function);
    const Dwarf_Die *owner;

    for (int i = 0; i < NAME_PARTS_MAX && (owner = unit_index_find_owner(scopes->index, &die));
         i++) {
        die = die_declaration(*owner);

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

static const char *find_static_source(Scopes *scopes, Unit *unit, Dwarf_Die *function)
{
    if (dwarf_hasattr_integrate(function, DW_AT_external))
        return NULL;
    return full_path(scopes, unit, die_declaring_file(function));
}

size_t scopes_find(Scopes *scopes, uint64_t address, SourcePlace ret[INLINE_DEPTH_MAX])
{
    uint32_t id = owned_ranges_find(&scopes->index->ranges, address);
    if (!id)
        return 0;

    Unit *unit = &scopes->index->units.items[id - 1];
    unit_index_scopes(scopes->index, unit);

    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    size_t n = 0;

    dwarf_lineno(row, &line);
    ret[0] = (SourcePlace){ .file = full_path(scopes, unit, dwarf_linesrc(row, NULL, NULL)),
                            .line = line };
    for (id = owned_ranges_find(&unit->ranges, address); id;
         id = unit->scopes.items[id - 1].caller) {
        Scope *scope = &unit->scopes.items[id - 1];

        ret[n].function = function_name(scopes, &scope->die);
        ret[n].start_line = die_declared_line(&scope->die);
        ret[n].defined_in = find_static_source(scopes, unit, &scope->die);

        /* Past the limit, each call takes the place of the last. */
        if (scope->caller) {
            n = MIN(n + 1, INLINE_DEPTH_MAX - 1);
            ret[n] = place_of_call(scopes, unit, &scope->die);
        }
    }
    return n + 1;
}
