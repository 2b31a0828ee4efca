/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/functions.h"

#include "client/debuginfo/die.h"

#define PART_SUFFIX ".part."
#define LLVM_COLD_SUFFIX ".cold."

/* Compilers make these clones after they have read a profile, so they count as their original.
 * Others, such as f._omp_fn.0 and f.avx2, are functions of their own by then. */
static const char *const late_suffixes[] = {
    ".isra.", ".constprop.", PART_SUFFIX, ".lto_priv.",
    ".cold",  ".localalias", ".llvm.",    ".specialized."
};

typedef struct Namer {
    UnitFunctions *functions;
    DebugFiles *files;
    Unit *unit;
    Producer producer;
} Namer;

uint64_t scope_entry(Scope *scope)
{
    Dwarf_Addr base, start = 0, end;

    /* A function with a cold part lists its main part first. */
    dwarf_ranges(&scope->die, 0, &base, &start, &end);
    return start;
}

char *original_name(const char *symbol)
{
    size_t length = strlen(symbol);

    ARRAY_FOREACH(suffix, late_suffixes) {
        const char *found = strstr(symbol, *suffix);

        if (found)
            length = MIN(length, (size_t)(found - symbol));
    }
    return MUST(strndup(symbol, length));
}

bool is_part_name(const char *symbol)
{
    return strstr(symbol, PART_SUFFIX);
}

static const char *strip_late_suffixes(const Namer *namer, const char *symbol)
{
    _cleanup_free_ char *name = original_name(symbol);
    Interner *texts = &namer->functions->texts;

    return interner_text(texts, intern(texts, 0, name));
}

static bool is_cxx(Dwarf_Die *die)
{
    Dwarf_Die unit;

    dwarf_diecu(die, &unit, NULL, NULL);
    return startswith(die_text(&unit, DW_AT_producer) ?: "", "GNU C++");
}

/* SYMBOL is NULL for an inlined call. After identical code was folded, it may be another's. */
static void find_gcc_name(const Namer *namer, Dwarf_Die *die, const char *symbol,
                          SourceFunction *function)
{
    Dwarf_Die origin = die_origin(*die);
    const char *rest = symbol ? startswith(symbol, function->name) : NULL;

    function->has_plain_name = !die_linkage_name(die) && !startswith(function->name, "_Z") &&
                               is_cxx(&origin) && !streq(function->name, "main");
    if ((rest && (!*rest || *rest == '.')) || (symbol && function->has_plain_name)) {
        function->name = symbol;
        function->has_plain_name = false;
    }
    function->name = strip_late_suffixes(namer, function->name);
}

/* Returns the line of the first row at ADDRESS or after it, or 0. */
static uint32_t find_first_line(Unit *unit, uint64_t address)
{
    Dwarf_Lines *rows = NULL;
    size_t first = 0, end = 0;
    int line = 0;

    dwarf_getsrclines(&unit->die, &rows, &end);
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        Dwarf_Addr found = 0;
        bool is_end = false;

        dwarf_lineaddr(dwarf_onesrcline(rows, middle), &found);
        dwarf_lineendsequence(dwarf_onesrcline(rows, middle), &is_end);
        if (found < address || (found == address && is_end))
            first = middle + 1;
        else
            end = middle;
    }
    dwarf_lineno(dwarf_onesrcline(rows, first), &line);
    return (uint32_t)line;
}

/* GCC gives the functions that it generates no line. A lambda or an implicit member has that of its
 * type. Any other, such as the body of a parallel loop, has that of its first instruction. */
static uint32_t find_generated_line(const Namer *namer, Scope *scope)
{
    UnitIndex *index = debug_files_units(namer->files);
    Dwarf_Die declaration = die_declaration(scope->die);
    Dwarf_Addr entry = scope_entry(scope);

    unit_index_owners(index, &declaration);

    const Dwarf_Die *found = unit_index_find_owner(index, &declaration);
    Dwarf_Die owner = found ? *found : (Dwarf_Die){};
    if (found && dwarf_tag(&owner) != DW_TAG_subprogram && dwarf_tag(&owner) != DW_TAG_namespace &&
        die_declared_line(&owner))
        return die_declared_line(&owner);

    dwarf_entrypc(&scope->die, &entry);
    return find_first_line(namer->unit, entry);
}

static SourceFunction describe(const Namer *namer, Scope *scope, const char *symbol)
{
    Dwarf_Die *die = &scope->die;
    SourceFunction function = { die_linkage_name(die) ?: die_text(die, DW_AT_name),
                                .file = basename(die_declaring_file(die) ?: "") };

    if (!function.name || !*function.name || strchr(function.name, '\n'))
        return (SourceFunction){ .file = "" };

    function.line = die_declared_line(die);
    if (namer->producer.gcc) {
        find_gcc_name(namer, die, symbol, &function);
        function.line = function.line ?: find_generated_line(namer, scope);
    }
    return function;
}

static void describe_function(const Namer *namer, uint32_t id)
{
    Scope *scope = &namer->unit->scopes.items[id - 1];
    ScopeFunction *function = &namer->functions->scopes.items[id - 1];
    const Symbol *symbol = symbol_table_find(debug_files_symbols(namer->files), scope_entry(scope));

    function->root = id;
    function->source = describe(namer, scope, symbol ? symbol->name : NULL);
    if (namer->producer.gcc && symbol && is_part_name(symbol->name))
        function->part = symbol->name;
    map_put(&namer->functions->scope_by_origin, (uintptr_t)die_origin(scope->die).addr, id);
}

/* A call that is not in the source has the position of the function itself, or none. */
static bool is_rejoined(const Namer *namer, Scope *scope, const SourceFunction *function)
{
    Dwarf_Die caller = namer->unit->scopes.items[scope->caller - 1].die;
    uint64_t line = die_number(&scope->die, DW_AT_call_line);
    int column = 0;

    dwarf_decl_column(&scope->die, &column);
    return namer->producer.gcc && die_origin(caller).addr == die_origin(scope->die).addr &&
           (line == 0 || (line == function->line &&
                          die_number(&scope->die, DW_AT_call_column) == (uint64_t)column));
}

/* A copy that is not inlined has a symbol, and so tells the name best. */
static void describe_call(const Namer *namer, uint32_t id)
{
    Scope *scope = &namer->unit->scopes.items[id - 1];
    ScopeFunction *all = namer->functions->scopes.items, *function = &all[id - 1];
    uintptr_t origin = (uintptr_t)die_origin(scope->die).addr;
    uint64_t known = map_get(&namer->functions->scope_by_origin, origin);

    function->root = all[scope->caller - 1].root;
    function->source = known ? all[known - 1].source : describe(namer, scope, NULL);
    function->is_rejoined = is_rejoined(namer, scope, &function->source);
    if (!known)
        map_put(&namer->functions->scope_by_origin, origin, id);
}

/* LLVM's -fsplit-cold-code gives f.cold.1 an entry of its own, with the lines of f. */
static void join_cold_functions(const Namer *namer)
{
    UnitFunctions *functions = namer->functions;
    _cleanup_(map_free) Map by_name = {};

    VECTOR_FOREACH(function, &functions->scopes)
        if (function->source.name && function->source.line)
            map_put_pointer(&by_name, intern(&functions->texts, 0, function->source.name),
                            function);

    VECTOR_FOREACH(function, &functions->scopes) {
        if (!function->source.name || !strstr(function->source.name, LLVM_COLD_SUFFIX))
            continue;

        const char *name = strip_late_suffixes(namer, function->source.name);
        const ScopeFunction *whole = map_get_pointer(&by_name, intern(&functions->texts, 0, name));
        if (whole)
            function->source = whole->source;
    }
}

void unit_functions_init(UnitFunctions *functions, DebugFiles *files, Unit *unit, Producer producer)
{
    Namer namer = { functions, files, unit, producer };

    *functions = (UnitFunctions){};
    VECTOR_EXTEND(&functions->scopes, unit->scopes.n);
    for (uint32_t id = 1; id <= unit->scopes.n; id++)
        if (!unit->scopes.items[id - 1].caller)
            describe_function(&namer, id);
    for (uint32_t id = 1; id <= unit->scopes.n; id++)
        if (unit->scopes.items[id - 1].caller)
            describe_call(&namer, id);
    if (!producer.gcc)
        join_cold_functions(&namer);
}

void unit_functions_done(UnitFunctions *functions)
{
    vector_free(&functions->scopes);
    interner_free(&functions->texts);
    map_free(&functions->scope_by_origin);
}
