/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/definitions.h"

#include <inttypes.h>

#define OFFSET_BITS 40

void definitions_done(Definitions *definitions)
{
    VECTOR_FOREACH(definition, &definitions->all)
        free(definition->qualifier);
    vector_free(&definitions->all);
    interner_free(&definitions->names);
    vector_free(&definitions->groups);
    interner_free(&definitions->paths);
    map_free(&definitions->by_symbol);
    map_free(&definitions->by_file);
    map_free(&definitions->by_source);
    map_free(&definitions->linker_names);
}

uint32_t definitions_add_name(Definitions *definitions, uint32_t object, const char *name)
{
    uint32_t id = intern(&definitions->names, object, name);

    VECTOR_EXTEND(&definitions->groups, id);
    return id;
}

static const char *keep_path(Definitions *definitions, const char *path)
{
    return interner_text(&definitions->paths, intern(&definitions->paths, 0, path));
}

/* The key of a text, such as a file's name, among the definitions of one name. */
static uint64_t text_key(Definitions *definitions, uint32_t name, const char *text)
{
    return map_key(name, intern(&definitions->paths, 0, text));
}

static void put_if_absent(Map *map, uint64_t key, uint64_t value)
{
    if (!map_get(map, key))
        map_put(map, key, value);
}

static uint32_t add_definition(Definitions *definitions, uint32_t group)
{
    NameGroup *others = &definitions->groups.items[group - 1];

    VECTOR_PUSH(&definitions->all, { group, .file = "", .source = "" });
    if (others->n++ == 0)
        others->first = (uint32_t)definitions->all.n;
    else
        definitions->has_duplicates = true;
    return (uint32_t)definitions->all.n;
}

static const char *look_up_source(const Definitions *definitions, uint32_t group, uint64_t start)
{
    uint32_t object = (uint32_t)interner_scope(&definitions->names, group);

    return start ? definitions->find_source(definitions->userdata, object, start) : "";
}

/* Returns the known definition that a new symbol is another body of, or zero. */
static uint32_t find_owner(Definitions *definitions, uint32_t group, const DefiningSymbol *symbol)
{
    const NameGroup *others = &definitions->groups.items[group - 1];
    uint32_t id;

    /* Debug info is slow to read, but an inlined call shows that it has been read already. */
    if (others->has_inlined_only) {
        const char *source = look_up_source(definitions, group, symbol->start);

        id = (uint32_t)map_get(&definitions->by_source, text_key(definitions, group, source));
        if (id && !definitions_get(definitions, id)->has_symbol)
            return id;
    }

    id = (uint32_t)map_get(&definitions->by_file, text_key(definitions, group, symbol->file));
    if (!id && others->first) {
        const Definition *first = definitions_get(definitions, others->first);

        /* A global function has no file, but its parts, such as f.cold, are local and have one. */
        bool is_part_of_first = !*first->file && !symbol->is_whole;
        bool owns_first = !*symbol->file && !first->has_whole_symbol;
        if (first->has_symbol && (is_part_of_first || owns_first))
            id = others->first;
    }

    /* One function never has two symbols of the same name. */
    return map_get(&definitions->linker_names, map_key(id, symbol->linker_name)) ? 0 : id;
}

static void set_file(Definitions *definitions, uint32_t id, const char *file)
{
    Definition *definition = &definitions->all.items[id - 1];

    definition->file = keep_path(definitions, file);
    put_if_absent(&definitions->by_file, text_key(definitions, definition->group, file), id);
}

static uint32_t add_new_symbol(Definitions *definitions, uint32_t group,
                               const DefiningSymbol *symbol)
{
    uint32_t id = find_owner(definitions, group, symbol);

    if (!id) {
        NameGroup *others = &definitions->groups.items[group - 1];

        id = add_definition(definitions, group);
        definitions->all.items[id - 1].next_without_source = others->first_without_source;
        others->first_without_source = id;
    }

    Definition *definition = &definitions->all.items[id - 1];
    if (!definition->has_symbol)
        definition->start = symbol->start;
    if (!definition->has_symbol || !*symbol->file)
        set_file(definitions, id, symbol->file);
    definition->has_symbol = true;
    definition->has_whole_symbol |= symbol->is_whole;
    definition->has_lost_file |= symbol->has_lost_file;
    map_put(&definitions->linker_names, map_key(id, symbol->linker_name), 1);
    return id;
}

uint32_t definitions_add_symbol(Definitions *definitions, uint32_t group,
                                const DefiningSymbol *symbol)
{
    /* The kernel's functions have no start, and a number in place of a file. */
    uint64_t place = symbol->start ?: intern(&definitions->paths, 0, symbol->file);
    uint64_t key = ((uint64_t)symbol->linker_name << OFFSET_BITS) ^ place;
    uint32_t id = (uint32_t)map_get(&definitions->by_symbol, key);

    if (!id) {
        id = add_new_symbol(definitions, group, symbol);
        map_put(&definitions->by_symbol, key, id);
    }

    /* Of two recordings of one build, the first may lack the files. */
    const Definition *definition = definitions_get(definitions, id);
    if (*symbol->file && !*definition->file && definition->start == symbol->start &&
        symbol->is_whole)
        set_file(definitions, id, symbol->file);
    return id;
}

static void set_source(Definitions *definitions, uint32_t id, const char *source)
{
    Definition *definition = &definitions->all.items[id - 1];

    definition->source = keep_path(definitions, source);
    put_if_absent(&definitions->by_source, text_key(definitions, definition->group, source), id);
}

uint32_t definitions_add_inlined(Definitions *definitions, uint32_t group, const char *source)
{
    NameGroup *others = &definitions->groups.items[group - 1];

    while (others->first_without_source) {
        uint32_t id = others->first_without_source;
        const Definition *definition = definitions_get(definitions, id);

        set_source(definitions, id, look_up_source(definitions, group, definition->start));
        others->first_without_source = definition->next_without_source;
    }

    uint32_t id = (uint32_t)map_get(&definitions->by_source, text_key(definitions, group, source));
    if (!id) {
        id = add_definition(definitions, group);
        set_source(definitions, id, source);
        others->has_inlined_only = true;
    }
    return id;
}

static const char *short_qualifier(const Definition *definition)
{
    return definition->has_symbol ? definition->file : basename(definition->source);
}

static char *long_qualifier(const Definition *definition)
{
    if (!definition->has_symbol)
        return must_strdup(definition->source);
    return must_asprintf("%s%s%#" PRIx64, definition->file, *definition->file ? ", " : "",
                         definition->start);
}

bool definition_could_have_qualifier(const Definition *definition, const char *qualifier)
{
    _cleanup_free_ char *whole = long_qualifier(definition);

    return *qualifier && (streq(qualifier, short_qualifier(definition)) || streq(qualifier, whole));
}

/* Takes over QUALIFIER. */
static void set_qualifier(Definition *definition, char *qualifier)
{
    free(TAKE_PTR(definition->qualifier));
    if (*qualifier)
        definition->qualifier = qualifier;
    else
        free(qualifier);
}

/* Returns the new count. */
static uint64_t count(Map *counts, uint64_t key)
{
    uint64_t n = map_get(counts, key) + 1;

    map_put(counts, key, n);
    return n;
}

static bool has_duplicate(const Definitions *definitions, const Definition *definition)
{
    return definitions->groups.items[definition->group - 1].n > 1;
}

void definitions_qualify(Definitions *definitions)
{
    _cleanup_(map_free) Map by_file = {};

    VECTOR_FOREACH(definition, &definitions->all)
        if (has_duplicate(definitions, definition))
            count(&by_file, text_key(definitions, definition->group, short_qualifier(definition)));

    VECTOR_FOREACH(definition, &definitions->all) {
        if (!has_duplicate(definitions, definition))
            continue;

        const char *file = short_qualifier(definition);
        bool is_enough = map_get(&by_file, text_key(definitions, definition->group, file)) == 1;
        set_qualifier(definition, is_enough ? must_strdup(file) : long_qualifier(definition));
    }
}

/* A definition of a name that has duplicates in some object. */
typedef struct Duplicate {
    Definition *definition;
    uint32_t name; /* the same in all objects */
    const char *file;
    uint64_t rank; /* by address, among the object's definitions of this name and file */
} Duplicate;

typedef VECTOR(Duplicate) Duplicates;

static int compare_duplicates(const void *left, const void *right)
{
    const Definition *a = ((const Duplicate *)left)->definition,
                     *b = ((const Duplicate *)right)->definition;

    return COMPARE(a->start, b->start) ?: strcmp(a->source, b->source);
}

static void find_duplicates(Definitions *definitions, Duplicates *duplicates)
{
    _cleanup_(interner_free) Interner names = {};

    VECTOR_FOREACH(definition, &definitions->all)
        if (has_duplicate(definitions, definition))
            intern(&names, 0, interner_text(&definitions->names, definition->group));

    uint32_t n_ambiguous = interner_count(&names);
    VECTOR_FOREACH(definition, &definitions->all) {
        uint32_t name = intern(&names, 0, interner_text(&definitions->names, definition->group));

        /* The kernel's functions and a JIT compiler's have no known start, and so no rank. */
        if (name <= n_ambiguous && (definition->start || !definition->has_symbol))
            VECTOR_PUSH(duplicates, { definition, name, .file = short_qualifier(definition) });
    }
    VECTOR_SORT(duplicates, compare_duplicates);
}

/* Where one object has duplicates without files, only ranks can match them with another's. */
static void drop_unmatchable_files(Duplicates *duplicates)
{
    _cleanup_(map_free) Map without_file = {}, goes_by_rank = {};

    VECTOR_FOREACH(duplicate, duplicates)
        if (!*duplicate->file && count(&without_file, duplicate->definition->group) > 1)
            map_put(&goes_by_rank, duplicate->name, 1);
    VECTOR_FOREACH(duplicate, duplicates)
        if (map_get(&goes_by_rank, duplicate->name))
            duplicate->file = "";
}

/* Removes all of a name of which one has lost its file. The numbers that take the files' place, as
 * in f.lto_priv.1, and the order of the addresses change with the order of linking. */
static void drop_unmatchable_duplicates(Duplicates *duplicates)
{
    _cleanup_(map_free) Map unmatchable = {};
    size_t kept = 0;

    VECTOR_FOREACH(duplicate, duplicates)
        if (duplicate->definition->has_lost_file)
            map_put(&unmatchable, duplicate->name, 1);
    VECTOR_FOREACH(duplicate, duplicates)
        if (!map_get(&unmatchable, duplicate->name))
            duplicates->items[kept++] = *duplicate;
    duplicates->n = kept;
}

void definitions_qualify_across_objects(Definitions *definitions)
{
    _cleanup_(map_free) Map ranks = {}, needs_rank = {};
    _cleanup_vector_ Duplicates duplicates = {};

    find_duplicates(definitions, &duplicates);
    drop_unmatchable_duplicates(&duplicates);
    drop_unmatchable_files(&duplicates);
    VECTOR_FOREACH(duplicate, &duplicates) {
        duplicate->rank =
            count(&ranks, text_key(definitions, duplicate->definition->group, duplicate->file));
        if (duplicate->rank > 1)
            map_put(&needs_rank, text_key(definitions, duplicate->name, duplicate->file), 1);
    }
    VECTOR_FOREACH(duplicate, &duplicates)
        if (map_get(&needs_rank, text_key(definitions, duplicate->name, duplicate->file)))
            set_qualifier(duplicate->definition,
                          must_asprintf("%s%s#%" PRIu64, duplicate->file,
                                        *duplicate->file ? ", " : "", duplicate->rank));
        else
            set_qualifier(duplicate->definition, must_strdup(duplicate->file));
}
