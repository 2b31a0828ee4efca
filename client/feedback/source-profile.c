/* Each unit that holds a count is walked once. A scope claims the addresses in its ranges, so the
 * innermost one has the last word. */
#include "client/feedback/source-profile.h"

#include <dwarf.h>

#include "client/wording.h"
#include "common/base/log.h"

#define DEPTH_MAX 512
#define ORIGINS_MAX 4
#define LOCATION_PART_MASK 0xffff

/* Which libdw's header lacks. */
#define ATTRIBUTE_GNU_DISCRIMINATOR 0x2136

typedef struct Scope {
    Instance *instance;
    int declared_line;
} Scope;

/* What is known about one of the program's counts. */
typedef struct Claim {
    Scope scope;
    Dwarf_Die unit;
} Claim;

typedef struct Walk {
    SourceProfile *profile;
    TrainedProgram *trained;
    Discriminators discriminators;
    Claim *claims;
    Dwarf_Die unit; /* that has the line table */
} Walk;

void source_profile_done(SourceProfile *profile)
{
    VECTOR_FOREACH(instance, &profile->all) {
        vector_free(&(*instance)->lines);
        vector_free(&(*instance)->inlined);
        map_free(&(*instance)->counts);
        free(*instance);
    }
    vector_free(&profile->all);
    vector_free(&profile->functions);
    interner_free(&profile->names);
}

static Instance *get_instance(SourceProfile *profile, Instance *caller, Location call_site,
                              const char *name)
{
    uint32_t id = intern(&profile->names, map_key(caller ? caller->id : 0, call_site), name);

    if (id > profile->all.n) {
        Instance *fresh = NEW(Instance);

        *fresh = (Instance){ interner_text(&profile->names, id), call_site, .id = id };
        VECTOR_PUSH(&profile->all, fresh);
        VECTOR_PUSH(caller ? &caller->inlined : &profile->functions, fresh);
    }
    return profile->all.items[id - 1];
}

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
static Location locate(const Walk *walk, Scope scope, uint64_t line, uint32_t discriminator,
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

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Gives SCOPE, unless that is NULL, the counts in the DIE's ranges. Returns the first, or NULL. */
static const AddressCount *claim(Walk *walk, Dwarf_Die *die, const Scope *scope)
{
    const AddressCount *counts = walk->trained->counts.items, *first = NULL;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* Code that the linker dropped is left at address 0 or 1. */
        if (start <= 1)
            continue;
        for (size_t i = VECTOR_UPPER_BOUND(&walk->trained->counts, address, start - 1);
             i < walk->trained->counts.n && counts[i].address < end; i++) {
            first = first ?: &counts[i];
            if (!scope)
                return first;
            walk->claims[i] = (Claim){ *scope, walk->unit };
        }
    }
    return first;
}

/* Clones and cold parts (f.isra.0, f.cold) count as their original, as they do for the compiler. */
static char *name_of(Walk *walk, Dwarf_Die *die, uint64_t address)
{
    const char *name = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);

    /* GCC gives a static function in C++ no linkage name. */
    if (!name && dwarf_tag(die) == DW_TAG_subprogram) {
        const Symbol *symbol = symbol_table_find(walk->trained->program->symbols, address);
        if (symbol && startswith(symbol->name, "_Z"))
            return MUST(strndup(symbol->name, strcspn(symbol->name, ".")));
    }
    name = name ?: text_of(die, DW_AT_name);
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
static Scope enter_function(Walk *walk, Dwarf_Die *die, Scope outer, uint64_t address)
{
    _cleanup_free_ char *name = name_of(walk, die, address);
    Scope scope = {};
    uint32_t copies;

    if (!name || !find_declared_line(die, &scope.declared_line))
        return scope;

    if (dwarf_tag(die) == DW_TAG_subprogram)
        scope.instance = get_instance(walk->profile, NULL, 0, name);
    else if (outer.instance)
        scope.instance = get_instance(walk->profile, outer.instance,
                                      locate(walk, outer, number_of(die, DW_AT_call_line),
                                             number_of(die, ATTRIBUTE_GNU_DISCRIMINATOR), &copies),
                                      name);
    return scope;
}

static void walk_children(Walk *walk, Dwarf_Die *parent, Scope outer, int depth)
{
    Dwarf_Die die;

    if (depth == DEPTH_MAX || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        Scope scope = outer;

        /* Even a function without counts can hold one that has some, such as a lambda. */
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            const AddressCount *first = claim(walk, &die, NULL);

            scope = first ? enter_function(walk, &die, outer, first->address) : (Scope){};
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

    while (dwarf_get_units(walk->trained->program->dwarf, unit, &unit, NULL, &type, &walk->unit,
                           &split) == 0)
        if (claim(walk, &walk->unit, NULL))
            walk_children(walk, type == DW_UT_skeleton && split.cu ? &split : &walk->unit,
                          (Scope){}, 0);
}

/* Each of a line's instructions ran as often as the line did, so the line takes the highest count
 * among them and not their sum. Returns whether the address has a function. */
static bool add_count(const Walk *walk, Claim *owner, const AddressCount *place)
{
    Dwarf_Line *row = owner->scope.instance ? dwarf_getsrc_die(&owner->unit, place->address) : NULL;
    unsigned discriminator = 0;
    uint32_t copies;
    int line = 0;

    dwarf_lineno(row, &line);
    dwarf_linediscriminator(row, &discriminator);
    if (line > 0) {
        Location location = locate(walk, owner->scope, line, discriminator, &copies);
        Map *counts = &owner->scope.instance->counts;

        map_put(counts, location, MAX(map_get(counts, location), place->count * copies));
    }
    return row;
}

static int add_program(SourceProfile *profile, TrainedProgram *trained,
                       Discriminators discriminators, Error *error)
{
    _cleanup_free_ Claim *claims = must_calloc(trained->counts.n, sizeof *claims);
    Walk walk = { profile, trained, discriminators, .claims = claims };
    uint64_t all = 0, described = 0;

    walk_units(&walk);
    for (size_t i = 0; i < trained->counts.n; i++) {
        all += trained->counts.items[i].count;
        if (add_count(&walk, &claims[i], &trained->counts.items[i]))
            described += trained->counts.items[i].count;
    }

    if (described == 0)
        return error_set(error, -ENODATA,
                         "%s has no debug info for its sampled functions; build it with -g (for "
                         "clang, -gline-tables-only needs -fdebug-info-for-profiling), and "
                         "keep any separate debug or .dwo files in place",
                         trained->program->path);
    if (described < all - all / 20)
        log_warning("only %s of the samples of %s have debug info and are used",
                    format_share(described, all).text, trained->program->path);
    return 0;
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const LineCount *)left)->location, ((const LineCount *)right)->location);
}

static int compare_instances(const void *left, const void *right)
{
    const Instance *a = *(Instance *const *)left, *b = *(Instance *const *)right;

    return COMPARE(a->call_site, b->call_site) ?: strcmp(a->name, b->name);
}

/* Sorts them, sums them up, and drops those that got no line. Returns their total. */
static uint64_t finish_instances(InstanceVector *instances)
{
    uint64_t sum = 0;
    size_t kept = 0;

    VECTOR_FOREACH(one, instances) {
        Instance *instance = *one;

        instance->total = finish_instances(&instance->inlined);
        MAP_FOREACH(entry, &instance->counts) {
            VECTOR_PUSH(&instance->lines, { (Location)entry->key, entry->value });
            instance->total += entry->value;
        }
        VECTOR_SORT(&instance->lines, compare_lines);

        /* Samples show no calls. The declaration's line has the prologue, and zero means cold. */
        instance->head = map_get(&instance->counts, 0) ?: 1;
        sum += instance->total;
        if (instance->total > 0)
            instances->items[kept++] = instance;
    }
    instances->n = kept;
    VECTOR_SORT(instances, compare_instances);
    return sum;
}

int source_profile_build(SourceProfile *profile, Training *training, Discriminators discriminators,
                         Error *error)
{
    VECTOR_FOREACH(trained, &training->programs) {
        int r = add_program(profile, trained, discriminators, error);
        if (r < 0)
            return r;
    }
    if (finish_instances(&profile->functions) == 0)
        return error_set(error, -ENODATA, "no sample is on a source line; train for longer");
    return 0;
}
