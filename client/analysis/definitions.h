/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells apart the functions that have one name in one object, such as static ones of two source
 * files. Such functions are called twins here. */
#pragma once

#include "common/base/intern.h"

/* One function of one object. It can have several symbols, such as a constructor's variants, and
 * inlined calls. */
typedef struct Definition {
    uint32_t namesakes; /* the number of its object and its name */
    bool has_symbol;
    uint64_t start;     /* the file offset of its first symbol; zero if that is not known */
    const char *file;   /* that the symbol table names, or "" */
    const char *source; /* the path that the debug info gives a static function, or "" */
    char *qualifier;    /* what sets it apart from its twins, or NULL; see definitions_qualify() */

    /* Private. */
    bool has_whole_symbol, has_lost_file;
    uint32_t next_without_source;
} Definition;

/* The definitions of one name in one object. */
typedef struct Namesakes {
    uint32_t first, n;
    uint32_t first_without_source; /* heads a list of those whose `source` was not looked up yet */
    bool has_inlined_only;
} Namesakes;

/* Returns the `source` of the function at a file offset. */
typedef const char *SourceFinder(void *userdata, uint32_t object, uint64_t offset);

/* Definitions are numbered from 1. Set the first two members, and zero the rest. */
typedef struct Definitions {
    SourceFinder *find_source;
    void *userdata;
    VECTOR(Definition) all;
    bool has_twins;

    /* Private. */
    Interner names; /* by object; numbered as `namesakes` */
    VECTOR(Namesakes) namesakes;
    Interner paths;
    Map by_symbol, by_file, by_source;
    Map linker_names; /* the set of each definition's */
} Definitions;

typedef struct DefiningSymbol {
    uint32_t linker_name; /* any number that stands for it and its object */
    uint64_t start;       /* zero: all symbols of this linker name are one function */
    const char *file;
    bool is_whole;      /* and not a compiler's copy or part, such as f.cold */
    bool has_lost_file; /* link-time optimization has dropped the name of its source file */
} DefiningSymbol;

void definitions_done(Definitions *definitions);

/* Returns the number of the pair, which the next two take as NAMESAKES. */
uint32_t definitions_add_name(Definitions *definitions, uint32_t object, const char *name);

/* Each returns a definition, which is new if the symbol or the call belongs to no known one. */
uint32_t definitions_add_symbol(Definitions *definitions, uint32_t namesakes,
                                const DefiningSymbol *symbol);
uint32_t definitions_add_inlined(Definitions *definitions, uint32_t namesakes, const char *source);

/* Gives each twin a qualifier: its file, and its offset if that is not enough. */
void definitions_qualify(Definitions *definitions);

/* Likewise, but so that a function has the same qualifier in every object: a name that has twins in
 * any object is qualified in all, and a rank by address takes the place of the offset. Twins
 * that cannot be matched from one object to another get none, and so are compared as their sum. */
void definitions_qualify_across_objects(Definitions *definitions);

/* Whether definitions_qualify() would give it this qualifier, were the right twin to turn up. */
bool definition_could_have_qualifier(const Definition *definition, const char *qualifier);

static inline const Definition *definitions_get(const Definitions *definitions, uint32_t id)
{
    return &definitions->all.items[id - 1];
}

static inline const char *definitions_name(const Definitions *definitions, uint32_t id)
{
    return interner_text(&definitions->names, definitions_get(definitions, id)->namesakes);
}

static inline uint32_t definitions_object(const Definitions *definitions, uint32_t id)
{
    return (uint32_t)interner_scope(&definitions->names,
                                    definitions_get(definitions, id)->namesakes);
}
