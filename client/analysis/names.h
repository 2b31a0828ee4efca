/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers the objects, functions and source files of any number of recordings, each from 1, and
 * improves on the recordings' names with whatever debug info can be found now. */
#pragma once

#include "client/analysis/definitions.h"
#include "client/analysis/frame-kind.h"
#include "client/debuginfo/search.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

/* What stands in for the stack or the task of a sample that has none. */
#define NAME_UNATTRIBUTED "[unattributed]"
#define NAME_UNKNOWN "[unknown]"

typedef struct ProfileObject {
    char *path;
    char *identity;
    FrameKind kind; /* of its code */
    uint32_t machine;
    uint32_t n_places;                 /* how many of its addresses a line was wanted for */
    VECTOR(ProgramHeaderRow) segments; /* those that are loaded */
} ProfileObject;

typedef struct ProfileFunction {
    /* Demangled. Without a symbol, its object's: "[libc.so.6]". Once the profile has been read, one
     * that shares its name with another of its object also has a qualifier: "init (a.c)". */
    const char *name;
    uint32_t object; /* zero for a process or a mark */
    FrameKind kind;
    bool is_inlined;     /* wherever it has been seen */
    uint32_t definition; /* its first; zero for a process or a mark */
} ProfileFunction;

/* One frame of a stack, as a view sees it. Its kind is its function's. */
typedef struct Frame {
    uint32_t function;
    uint32_t file, line; /* both zero if they are not known */
} Frame;

typedef enum Merging {
    MERGE_NOTHING,
    /* Functions of one name are one, and have the first one's object. So are a compiler's copies of
     * a function, such as f.isra.0. */
    MERGE_BUILDS,
} Merging;

/* A zeroed one is ready, and uses no debug info. */
typedef struct Names {
    DebugSearch *debug_search;
    Merging merging;
    VECTOR(ProfileObject) objects;
    VECTOR(ProfileFunction) functions;
    Interner files;

    /* Private. */
    Interner object_keys, function_keys, linker_names, qualified_names;
    Definitions definitions;
    IdVector namesakes_of_linker_name;
    IdVector function_of_definition; /* zero until it is asked for */
    VECTOR(Frame) places;
    Map name_when_inlined; /* of a function that has another there */
    Map places_by_code;    /* where they start in `places`, and how many they are */
} Names;

void names_done(Names *names);

/* Replaces OBJECTS with the object of each of the recording's binaries. */
void names_add_binaries(Names *names, const Recording *recording, IdVector *objects);

/* Of the code at a file offset. SYMBOL is the recording's, with a file offset as its start, or NULL
 * if the recording has none. */
uint32_t names_function_at(Names *names, uint32_t object, uint64_t offset, const Symbol *symbol);

/* The name that a function of this symbol has, without a qualifier. The caller frees it. */
char *names_demangle(const Names *names, uint32_t object_id, const char *linker_name);

/* Adds a qualifier to the name of each function that shares it with another of its object. */
void names_qualify(Names *names);

/* With MERGE_BUILDS, such functions are one until this is called. Returns whether any were. Then
 * they get new numbers, and whatever was summed up by function must be read again. */
bool names_split_merged(Names *names);

/* Whether NAME is a function's whole name. One with the right qualifier is, needed or not. */
bool names_function_is_called(const Names *names, uint32_t function, const char *name);

/* As pattern_matches_function(). A pattern without a qualifier matches with any. */
bool names_function_matches(const Names *names, uint32_t function, const char *pattern);

/* For a process or a mark. */
uint32_t names_made_up(Names *names, FrameKind kind, const char *name);

/* FUNCTION comes first, and then each call that was inlined at this offset. There is at least one.
 * They are valid until the next call. */
const Frame *names_places_at(Names *names, uint32_t object, uint64_t offset, uint32_t function,
                             size_t *ret_n);

/* NULL for one that is not a file, or without debug info to look in. */
DebugFiles *names_debug_files(const Names *names, uint32_t object);

/* From a file offset to the linker's address. */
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

/* Its name, with "(inlined)" if it is. The caller frees it. */
char *function_title(const Names *names, uint32_t function);
