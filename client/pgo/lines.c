/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each compilation unit that holds a count is walked once. A scope (a function or an inlined call)
 * claims the addresses in its ranges, and inner scopes override outer ones. A point is an
 * instruction whose source line is looked up. */
#include "client/pgo/lines.h"

#include <dwarf.h>

#include "client/debuginfo/die.h"
#include "client/util/format.h"
#include "common/base/log.h"

#define DEPTH_MAX 512
#define SAMPLES_FEW 100
#define ORIGINS_MAX 4
#define CALL_BYTES_MAX 7
#define LOCATION_PART_MASK 0xffff

/* DW_AT_GNU_discriminator, which libdw's header lacks. */
#define ATTRIBUTE_GNU_DISCRIMINATOR 0x2136

typedef struct InlineScope {
    Instance *instance;
    Instance *function; /* that it is inlined in, or itself */
    int declared_line;
} InlineScope;

/* What is known about one of the points. */
typedef struct PointScope {
    InlineScope scope;
    Dwarf_Die unit;
} PointScope;

typedef struct Walk {
    SourceProfile *profile;
    TrainedProgram *trained;
    Discriminators discriminators;
    AddressCounts points;     /* the instructions that get a line; ascending */
    PointScope *point_scopes; /* one for each */
    Dwarf_Die unit;           /* that has the line table */
} Walk;

/* LLVM packs numbers into a discriminator: one bit for a zero, or else 7 or 14. */
static uint32_t take_llvm_part(uint32_t *packed)
{
    uint32_t bits = *packed >> 1;

    if (*packed & 1) {
        *packed = bits;
        return 0;
    }
    *packed >>= bits & 0x20 ? 14 : 7;
    return (bits & 0x1f) | (bits & 0x20 ? bits >> 1 & 0xfe0 : 0);
}

/* *RET_COPIES is how many runs of the line one run of this code stands for. */
static Location locate(const Walk *walk, InlineScope scope, uint64_t line, uint32_t discriminator,
                       uint32_t *ret_copies)
{
    uint32_t base = walk->discriminators == DISCRIMINATORS_PLAIN ? discriminator : 0;

    *ret_copies = 1;
    if (walk->discriminators == DISCRIMINATORS_GCC_16) {
        base = discriminator & 0xff;
        *ret_copies = (discriminator >> 8 & 0x7f) ?: 1;
    } else if (walk->discriminators == DISCRIMINATORS_LLVM) {
        base = take_llvm_part(&discriminator);
        *ret_copies = take_llvm_part(&discriminator) ?: 1;
    }
    return (Location)(line - scope.declared_line) << 16 | (base & LOCATION_PART_MASK);
}

/* Gives SCOPE, unless that is NULL, the counts in the DIE's ranges. Returns the first, or NULL. */
static const AddressCount *claim(Walk *walk, Dwarf_Die *die, const InlineScope *scope)
{
    const AddressCount *counts = walk->points.items, *first = NULL;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* Code that the linker dropped is left at address 0 or 1. */
        if (start <= 1)
            continue;
        for (size_t i = VECTOR_UPPER_BOUND(&walk->points, address, start - 1);
             i < walk->points.n && counts[i].address < end; i++) {
            first = first ?: &counts[i];
            if (!scope)
                return first;
            walk->point_scopes[i] = (PointScope){ *scope, walk->unit };
        }
    }
    return first;
}

/* Clones and cold parts (f.isra.0, f.cold) count as their original, as they do for the compiler. */
static char *name_of(Walk *walk, Dwarf_Die *die, uint64_t address)
{
    const char *name = die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);

    /* GCC gives a static function in C++ no linkage name. */
    if (!name && dwarf_tag(die) == DW_TAG_subprogram) {
        const Symbol *symbol =
            symbol_table_find(debug_files_symbols(walk->trained->files), address);
        if (symbol && startswith(symbol->name, "_Z"))
            return MUST(strndup(symbol->name, strcspn(symbol->name, ".")));
    }
    name = name ?: die_text(die, DW_AT_name);
    return name && *name && !strchr(name, '\n') ? must_strdup(name) : NULL;
}

/* GCC gives a lambda's operator() no line, but its closure type has the same one. */
static bool find_declared_line(Dwarf_Die *die, int *ret)
{
    _cleanup_free_ Dwarf_Die *scopes = NULL;
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *die;

    if (dwarf_decl_line(die, ret) == 0)
        return true;

    for (int i = 0; i < ORIGINS_MAX; i++)
        dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &attribute)
                              ?: dwarf_attr(&origin, DW_AT_specification, &attribute),
                          &origin);
    return dwarf_getscopes_die(&origin, &scopes) > 1 && dwarf_decl_line(&scopes[1], ret) == 0;
}

/* Returns a scope without an instance for a function that cannot be described. */
static InlineScope enter_function(Walk *walk, Dwarf_Die *die, InlineScope outer, uint64_t address)
{
    _cleanup_free_ char *name = name_of(walk, die, address);
    InlineScope scope = { .function = outer.function };
    uint32_t copies;

    if (!name || !find_declared_line(die, &scope.declared_line))
        return scope;

    if (dwarf_tag(die) == DW_TAG_subprogram)
        scope.function = scope.instance = source_profile_instance(walk->profile, NULL, 0, name);
    else if (outer.instance)
        scope.instance =
            source_profile_instance(walk->profile, outer.instance,
                                    locate(walk, outer, die_number(die, DW_AT_call_line),
                                           die_number(die, ATTRIBUTE_GNU_DISCRIMINATOR), &copies),
                                    name);
    return scope;
}

static void walk_children(Walk *walk, Dwarf_Die *parent, InlineScope outer, int depth)
{
    Dwarf_Die die;

    if (depth == DEPTH_MAX || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        InlineScope scope = outer;

        /* Even a function without counts can hold one that has some, such as a lambda. */
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            const AddressCount *first = claim(walk, &die, NULL);

            scope = first ? enter_function(walk, &die, outer, first->address) : (InlineScope){};
            if (first)
                claim(walk, &die, &scope);
        }
        walk_children(walk, &die, scope, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void walk_units(Walk *walk)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die split;
    uint8_t type;

    while (dwarf_get_units(debug_files_dwarf(walk->trained->files), unit, &unit, NULL, &type,
                           &walk->unit, &split) == 0)
        if (claim(walk, &walk->unit, NULL))
            walk_children(walk, type == DW_UT_skeleton && split.cu ? &split : &walk->unit,
                          (InlineScope){}, 0);
}

static void add_point(Walk *walk, uint64_t address)
{
    VECTOR_PUSH(&walk->points, { address, counts_at(&walk->trained->counts, address) });
}

/* Branch stacks also tell what did not run, so each line of a function that ran gets a point. */
static void add_rows(Walk *walk, Dwarf_Die *unit, const Map *functions_run)
{
    SymbolTable *symbols = debug_files_symbols(walk->trained->files);
    Dwarf_Lines *rows;
    size_t n = 0;

    dwarf_getsrclines(unit, &rows, &n);
    for (size_t i = 0; i < n; i++) {
        Dwarf_Addr address = 0;

        dwarf_lineaddr(dwarf_onesrcline(rows, i), &address);
        const Symbol *symbol = symbol_table_find(symbols, address);
        if (symbol ? map_get(functions_run, symbol->start)
                   : counts_at(&walk->trained->counts, address))
            add_point(walk, address);
    }
}

static void sort_points(Walk *walk)
{
    size_t kept = 0;

    VECTOR_SORT(&walk->points, compare_address_counts);
    VECTOR_FOREACH(point, &walk->points)
        if (kept == 0 || point->address != walk->points.items[kept - 1].address)
            walk->points.items[kept++] = *point;
    walk->points.n = kept;
}

static void choose_points(Walk *walk)
{
    const Counts *counts = &walk->trained->counts;
    DebugFiles *files = walk->trained->files;
    _cleanup_(map_free) Map functions_run = {};
    _cleanup_vector_ VECTOR(Dwarf_Die) units = {};
    Dwarf_Die die;

    if (!counts_have_branches(counts)) {
        VECTOR_FOREACH(sample, &counts->samples)
            VECTOR_PUSH(&walk->points, { sample->from, sample->count });
        return;
    }

    VECTOR_FOREACH(range, &counts->ranges) {
        const Symbol *symbol = symbol_table_find(debug_files_symbols(files), range->from);

        map_put(&functions_run, symbol ? symbol->start : 0, 1);
        add_point(walk, range->from);
        add_point(walk, range->to);
    }
    sort_points(walk);

    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(debug_files_dwarf(files), unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (claim(walk, &die, NULL))
            VECTOR_PUSH(&units, die);
    VECTOR_FOREACH(unit, &units)
        add_rows(walk, unit, &functions_run);
    sort_points(walk);
}

/* Returns -ENOENT without a function, and -ENODATA for code that belongs to no line. */
static int locate_point(const Walk *walk, size_t index, Location *ret, uint32_t *ret_copies)
{
    PointScope *owner = &walk->point_scopes[index];
    Dwarf_Line *row = owner->scope.instance
                          ? dwarf_getsrc_die(&owner->unit, walk->points.items[index].address)
                          : NULL;
    unsigned discriminator = 0;
    int line = 0;

    dwarf_lineno(row, &line);
    dwarf_linediscriminator(row, &discriminator);
    if (line <= 0)
        return row ? -ENODATA : -ENOENT;

    *ret = locate(walk, owner->scope, line, discriminator, ret_copies);
    return 0;
}

/* Each of a line's instructions ran as often as the line did, so the line takes the highest count
 * among them and not their sum. Returns whether the point has a function. */
static bool add_count(const Walk *walk, size_t index)
{
    Location location;
    uint32_t copies;

    int r = locate_point(walk, index, &location, &copies);
    if (r == 0)
        instance_raise_count(walk->point_scopes[index].scope.instance, location,
                             walk->points.items[index].count * copies);
    return r != -ENOENT;
}

/* SIZE_MAX if there is none. */
static size_t find_point(const Walk *walk, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(&walk->points, address, address);

    return after > 0 && walk->points.items[after - 1].address == address ? after - 1 : SIZE_MAX;
}

/* A loop too can lead back to a function's first instruction, but nothing then returns to just
 * behind the branch. */
static bool is_loop(const Symbol *function, const Span *branch, const Map *arrivals)
{
    uint64_t returns = 0;

    if (branch->from - function->start >= function->size)
        return false;
    for (uint64_t length = 1; length <= CALL_BYTES_MAX; length++)
        returns += map_get(arrivals, branch->from + length);
    return returns < branch->count / 2;
}

/* A branch to a function's first instruction is a call, or a jump in place of one. */
static void add_call(const Walk *walk, const Span *branch, const Map *arrivals)
{
    const Symbol *symbol = symbol_table_find(debug_files_symbols(walk->trained->files), branch->to);
    size_t from = find_point(walk, branch->from), to = find_point(walk, branch->to);
    Instance *callee = to == SIZE_MAX ? NULL : walk->point_scopes[to].scope.function;
    Location location;
    uint32_t copies;

    if (!callee || !symbol || symbol->start != branch->to || strstr(symbol->name, ".cold") ||
        strstr(symbol->name, ".part.") || is_loop(symbol, branch, arrivals))
        return;

    callee->head += branch->count;
    if (from != SIZE_MAX && locate_point(walk, from, &location, &copies) == 0)
        instance_add_call(walk->profile, walk->point_scopes[from].scope.instance,
                          (CallCount){ location, callee->name, branch->count });
}

static void add_calls(const Walk *walk)
{
    const Spans *branches = &walk->trained->counts.branches;
    _cleanup_(map_free) Map arrivals = {};

    VECTOR_FOREACH(branch, branches)
        map_put(&arrivals, branch->to, map_get(&arrivals, branch->to) + branch->count);
    VECTOR_FOREACH(branch, branches)
        add_call(walk, branch, &arrivals);
}

static void walk_done(Walk *walk)
{
    vector_free(&walk->points);
    free(walk->point_scopes);
}

static int add_program(SourceProfile *profile, TrainedProgram *trained,
                       Discriminators discriminators, Diagnostics *diagnostics, Error *error)
{
    _cleanup_(walk_done) Walk walk = { profile, trained, .discriminators = discriminators };
    uint64_t all = 0, described = 0;

    choose_points(&walk);
    walk.point_scopes = must_calloc(walk.points.n, sizeof *walk.point_scopes);
    walk_units(&walk);
    for (size_t i = 0; i < walk.points.n; i++) {
        all += walk.points.items[i].count;
        described += add_count(&walk, i) ? walk.points.items[i].count : 0;
    }
    if (counts_have_branches(&trained->counts))
        add_calls(&walk);

    if (described == 0 && debug_files_dwarf(trained->files) &&
        MAX(trained->branch_stacks, trained->samples) < SAMPLES_FEW)
        return error_set(error, -ENODATA,
                         "the few samples of %s are all in code without debug info, such as its "
                         "start-up; train for longer",
                         trained->path);
    if (described == 0)
        return error_set(error, -ENODATA,
                         "%s has no debug info for its sampled functions; build it with -g (for "
                         "clang, -gline-tables-only needs -fdebug-info-for-profiling), and "
                         "keep any separate debug or .dwo files in place; .dwp files are not read",
                         trained->path);
    if (described < all - all / 20)
        diagnose_warning(diagnostics, "only %s of the samples of %s have debug info and are used",
                         format_share(described, all).text, trained->path);
    return 0;
}

int lines_count(SourceProfile *profile, Training *training, Discriminators discriminators,
                Error *error)
{
    VECTOR_FOREACH(trained, &training->programs) {
        int r =
            add_program(profile, trained, discriminators, training->profile->diagnostics, error);
        if (r < 0)
            return r;
    }
    if (source_profile_finish(profile) == 0)
        return error_set(error, -ENODATA, "no sample is on a source line; train for longer");
    return 0;
}
