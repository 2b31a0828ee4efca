/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers the objects, functions and source files of any number of recordings, each from 1, and
 * improves on the recordings' names with whatever debug info can be found now.
 *
 * An object is a program, a shared library, a kernel module or a script's file. Its identity is its
 * build-id, or else a hash of its contents, and is "" if unknown. Binaries with the same identity
 * are one object in all recordings. A mark is a pseudo-frame such as "[truncated]"; marks and
 * processes are numbered as functions. A place is a function with a source file and line (a Frame).
 */
#pragma once

#include "client/analysis/definitions.h"
#include "client/analysis/frame-kind.h"
#include "client/debuginfo/search.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

/* The names shown for a sample that has no known task, or no stack. */
#define NAME_UNATTRIBUTED "[unattributed]"
#define NAME_UNKNOWN "[unknown]"

/* The other marks. */
#define NAME_TRUNCATED "[truncated]"
#define NAME_GUESSED "[guessed]"
#define NAME_WAITING "[waiting]"
#define NAME_PREEMPTED "[preempted]"

typedef struct ProfileObject {
    char *path;
    char *identity;
    FrameKind kind; /* of its code */
    uint32_t machine;
    uint32_t n_places;           /* how many of its addresses were looked up for a line */
    bool has_nameless_functions; /* some are called by their address */
    bool has_other_build; /* it is compared with one, in which those addresses mean nothing */
    VECTOR(ProgramHeaderRow) segments; /* its PT_LOAD program headers */
} ProfileObject;

typedef struct ProfileFunction {
    /* The demangled name. Code without a symbol is named after its object, with its address if its
     * bounds are known: "[libz.so.1+0x4970]". Once the profile has been read, a function that
     * shares its name with another in its object also has a qualifier: "init (a.c)". */
    const char *name;
    uint32_t object; /* zero for a process or a mark */
    FrameKind kind;
    bool is_inlined;     /* it has been seen only as an inlined call */
    uint32_t definition; /* its first one (see definitions.h); zero for a process or a mark */
    uint32_t start_line; /* known once a place in it has been looked up */
} ProfileFunction;

/* One frame of a stack, as a view sees it. Its kind is its function's. */
typedef struct Frame {
    uint32_t function;
    uint32_t file, line; /* both zero if they are not known */
} Frame;

typedef enum Merging {
    MERGE_NOTHING,
    /* Functions of the same name are merged across objects, and keep the first one's object. A
     * compiler's clones, such as f.isra.0, are merged with their original. */
    MERGE_BUILDS,
} Merging;

/* A zeroed Names is ready, and uses no debug info. */
typedef struct Names {
    DebugSearch *debug_search;
    Merging merging;
    bool shows_full_names; /* see function_shown_name() */
    VECTOR(ProfileObject) objects;
    VECTOR(ProfileFunction) functions;
    Interner files;

    /* Private. */
    Interner object_keys, function_keys, linker_names, qualified_names;
    Definitions definitions;
    IdVector group_of_linker_name;
    IdVector function_of_definition; /* each entry is zero until it is needed */
    VECTOR(Frame) places;
    Map name_when_inlined; /* by function: its alias, if debug info omits its parameters */
    Map places_by_code;    /* by object and offset: the first index in `places`, and the count */
} Names;

void names_done(Names *names);

/* Replaces OBJECTS with the object of each of the recording's binaries. */
void names_add_binaries(Names *names, const Recording *recording, IdVector *objects);

/* Returns the number of the function at a file offset. SYMBOL is the recording's symbol for it,
 * with a file offset as its start, or NULL if the recording has none. */
uint32_t names_function_at(Names *names, uint32_t object, uint64_t offset, const Symbol *symbol);

/* The name that a function of this symbol has, without a qualifier. The caller frees it. */
char *names_demangle(const Names *names, uint32_t object_id, const char *linker_name);

/* Adds a qualifier to the name of each function that shares it with another of its object. */
void names_qualify(Names *names);

/* With MERGE_BUILDS, functions that share a name within one object count as one until this call
 * separates them. It also joins the nameless functions of each file that has several builds.
 * Returns whether there were any of either. If so, functions get new numbers, and whatever
 * was summed by function must be read again. */
bool names_split_merged(Names *names);

/* Whether NAME is the function's full name. NAME may have the function's qualifier even if the
 * function needs none. */
bool names_function_is_called(const Names *names, uint32_t function, const char *name);

/* Like pattern_matches_function(). A pattern without a qualifier matches regardless of the
 * function's qualifier. */
bool names_function_matches(const Names *names, uint32_t function, const char *pattern);

/* Returns the function number for a process or a mark of this NAME, and adds it if it is new. */
uint32_t names_add_pseudo_function(Names *names, FrameKind kind, const char *name);

/* Returns the places at a file offset: first that of FUNCTION, and then one for each call inlined
 * there, outermost first. There is at least one. They are valid until the next call. */
const Frame *names_places_at(Names *names, uint32_t object, uint64_t offset, uint32_t function,
                             size_t *ret_n);

/* Returns NULL if the object has no identity, if its kind has no debug files, or if NAMES has no
 * `debug_search`. */
DebugFiles *names_debug_files(const Names *names, uint32_t object);

/* Converts a file offset to a link-time virtual address. Returns false if it cannot. */
bool names_address_of(const Names *names, uint32_t object, uint64_t offset, uint64_t *ret);

static inline const ProfileObject *names_object(const Names *names, uint32_t object)
{
    return &names->objects.items[object - 1];
}

static inline const ProfileFunction *names_function(const Names *names, uint32_t function)
{
    return &names->functions.items[function - 1];
}

static inline bool object_is_kernel(const ProfileObject *object)
{
    return object->kind == FRAME_KERNEL;
}

/* The file name of the function's object, or "-" for a process or a mark. */
const char *function_object_name(const Names *names, uint32_t function);

/* Returns the name to show to people, which is a short one (see short-name.h) unless NAMES has
 * `shows_full_names`. The caller frees it. */
char *function_shown_name(const Names *names, uint32_t function);

/* The same, with "(inlined)" if the function was only seen inlined. */
char *function_title(const Names *names, uint32_t function);
