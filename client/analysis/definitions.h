/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells apart different functions that have the same name in one object (a program, a library or a
 * kernel module), such as static functions of two source files.
 *
 * Each distinct function is a definition. The definitions of one name in one object are a name
 * group, and if there are several, they are duplicates. A qualifier is the text that tells
 * duplicates apart, such as the "a.c" of "init (a.c)". */
#pragma once

#include "common/base/intern.h"

/* One function of one object. It can have several symbols, such as a constructor's variants, and
 * inlined calls. */
typedef struct Definition {
    uint32_t group; /* identifies its object and name; from definitions_add_name() */
    bool has_symbol;
    uint64_t start;     /* the file offset of its first symbol; zero if that is not known */
    const char *file;   /* the source file according to the symbol table, or "" */
    const char *source; /* the path that the debug info gives a static function, or "" */
    char *qualifier;    /* tells it from its duplicates, or NULL; see definitions_qualify() */

    /* Private. */
    bool has_whole_symbol, has_lost_file;
    uint32_t next_without_source;
} Definition;

/* The definitions of one name in one object. */
typedef struct NameGroup {
    uint32_t first, n;
    uint32_t first_without_source; /* heads a list of those whose `source` was not looked up yet */
    bool has_inlined_only;
} NameGroup;

/* Returns the source path of the static function at a file offset, or "". */
typedef const char *SourceFinder(void *userdata, uint32_t object, uint64_t offset);

/* Definitions are numbered from 1. Set `find_source` and `userdata`, and zero the rest. */
typedef struct Definitions {
    SourceFinder *find_source;
    void *userdata;
    VECTOR(Definition) all;
    bool has_duplicates;

    /* Private. */
    Interner names; /* scoped by object; numbered like `groups` */
    VECTOR(NameGroup) groups;
    Interner paths;
    Map by_symbol, by_file, by_source;
    Map linker_names; /* the set of (definition, linker name) pairs */
} Definitions;

typedef struct DefiningSymbol {
    uint32_t linker_name; /* any number that identifies the symbol's name and object */
    uint64_t start;       /* zero: all symbols of this linker name are one function */
    const char *file;
    bool is_whole;      /* false for a compiler's clone or fragment, such as f.cold */
    bool has_lost_file; /* link-time optimization has dropped the name of its source file */
} DefiningSymbol;

void definitions_done(Definitions *definitions);

/* Returns the number of this pair of object and name, which definitions_add_symbol() and
 * definitions_add_inlined() take as GROUP. */
uint32_t definitions_add_name(Definitions *definitions, uint32_t object, const char *name);

/* These return the number of the definition that a symbol or an inlined call belongs to. They add a
 * definition if it belongs to no known one. */
uint32_t definitions_add_symbol(Definitions *definitions, uint32_t group,
                                const DefiningSymbol *symbol);
uint32_t definitions_add_inlined(Definitions *definitions, uint32_t group, const char *source);

/* Gives each duplicate a qualifier: its file, and its offset if that is not enough. */
void definitions_qualify(Definitions *definitions);

/* Like definitions_qualify(), but gives a function the same qualifier in every object, so that
 * builds can be compared. A name that has duplicates in any object is qualified in all, and a rank
 * by address replaces the offset. Duplicates that cannot be matched between objects get no
 * qualifier, and so are compared as their sum. */
void definitions_qualify_across_objects(Definitions *definitions);

/* Whether definitions_qualify() could give DEFINITION this QUALIFIER, if it had a suitable
 * duplicate. */
bool definition_could_have_qualifier(const Definition *definition, const char *qualifier);

static inline const Definition *definitions_get(const Definitions *definitions, uint32_t id)
{
    return &definitions->all.items[id - 1];
}

static inline const char *definitions_name(const Definitions *definitions, uint32_t id)
{
    return interner_text(&definitions->names, definitions_get(definitions, id)->group);
}

static inline uint32_t definitions_object(const Definitions *definitions, uint32_t id)
{
    return (uint32_t)interner_scope(&definitions->names, definitions_get(definitions, id)->group);
}
