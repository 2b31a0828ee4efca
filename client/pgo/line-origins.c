/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/line-origins.h"

#include <xxhash.h>

#include "client/debuginfo/die.h"

void line_origins_done(LineOrigins *origins)
{
    interner_free(&origins->paths);
    map_free(&origins->by_offset);
}

/* A name that begins with "./" comes from -ffile-prefix-map, and is not relative to DIRECTORY. */
static uint32_t add_path(LineOrigins *origins, const char *directory, const char *name)
{
    if (!directory || *name == '/' || startswith(name, "./"))
        return intern(&origins->paths, 0, name);

    _cleanup_free_ char *path = must_asprintf("%s/%s", directory, name);
    return intern(&origins->paths, 0, path);
}

static uint64_t key_of(const SourceFunction *function, uint32_t offset)
{
    uint64_t seed = XXH3_64bits_withSeed(function->file, strlen(function->file), function->line);

    return XXH3_64bits_withSeed(function->name, strlen(function->name), seed) + (uint16_t)offset;
}

/* Where lines of two files have one offset, that of the function's own file is kept. */
static void add_line(LineOrigins *origins, const SourceFunction *function, const char *directory,
                     const char *name, uint32_t line)
{
    if (!function->name || !name || !line)
        return;

    uint64_t key = key_of(function, line - function->line);
    uint64_t known = map_get(&origins->by_offset, key);
    if (known && (!streq(basename(name), function->file) ||
                  streq(basename(interner_text(&origins->paths, known >> 32)), function->file)))
        return;
    map_put(&origins->by_offset, key, map_key(add_path(origins, directory, name), line));
}

/* With LTO, a function is declared in another unit than the one that has its code. */
static void add_declaration(LineOrigins *origins, const SourceFunction *function, Scope *scope,
                            const char *directory)
{
    Dwarf_Die origin = die_origin(scope->die), unit;

    if (dwarf_diecu(&origin, &unit, NULL, NULL))
        directory = die_text(&unit, DW_AT_comp_dir) ?: directory;
    add_line(origins, function, directory, die_declaring_file(&scope->die), function->line);
}

void line_origins_add_unit(LineOrigins *origins, const UnitCode *code, const Pieces *pieces)
{
    const char *directory = die_text(&code->unit->die, DW_AT_comp_dir);
    const ScopeFunction *functions = code->functions.scopes.items;
    Dwarf_Files *files = NULL;

    dwarf_getsrcfiles(&code->unit->die, &files, NULL);
    for (size_t i = 0; i < code->unit->scopes.n; i++) {
        Scope *scope = &code->unit->scopes.items[i];

        add_declaration(origins, &functions[i].source, scope, directory);
        if (scope->caller)
            add_line(origins, &functions[scope->caller - 1].source, directory,
                     dwarf_filesrc(files, die_number(&scope->die, DW_AT_call_file), NULL, NULL),
                     (uint32_t)die_number(&scope->die, DW_AT_call_line));
    }
    VECTOR_FOREACH(piece, pieces)
        add_line(origins, &functions[piece->scope - 1].source, directory, piece->path, piece->line);
}

LineOrigin line_origins_find(const LineOrigins *origins, const SourceFunction *function,
                             uint32_t offset)
{
    uint64_t found = map_get(&origins->by_offset, key_of(function, offset));

    if (found)
        return (LineOrigin){ (uint32_t)(found >> 32), (uint32_t)found };
    return (LineOrigin){ (uint32_t)(map_get(&origins->by_offset, key_of(function, 0)) >> 32),
                         function->line + offset };
}
