/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What can be found today about a binary that was recorded: its code, its symbols and its DWARF.
 * Each is looked for when it is first asked for, and counts only if it is of the same build.
 * docs/debug-info.md lists the places. */
#pragma once

#include "client/debuginfo/debuginfod.h"
#include "client/debuginfo/directory-index.h"
#include "client/debuginfo/scopes.h"
#include "common/elf/binary.h"
#include "common/elf/symbols.h"

typedef struct DebugFiles DebugFiles;

/* A zeroed one is ready. */
typedef struct DebugSearch {
    DirectoryIndex index;
    Downloader downloader;

    /* Private. */
    Interner identities;
    VECTOR(DebugFiles *) all;
} DebugSearch;

void debug_search_done(DebugSearch *search);

/* PATH is where it was when it ran. */
DebugFiles *debug_search_find(DebugSearch *search, const char *identity, const char *path);

/* Takes over a binary that the user has named, and prefers it to any file that is found later. */
DebugFiles *debug_search_add(DebugSearch *search, Binary *binary);

const char *debug_files_identity(const DebugFiles *files);

/* The fullest symbol table that was found, which may be empty. */
SymbolTable *debug_files_symbols(DebugFiles *files);

/* Each gives NULL if there is none. Addresses are the linker's. */
const Binary *debug_files_code(DebugFiles *files);
const Symbol *debug_files_find_symbol(DebugFiles *files, uint64_t address);
const Symbol *debug_files_find_stub(DebugFiles *files,
                                    uint64_t address); /* only those of the PLT */
Dwarf *debug_files_dwarf(DebugFiles *files);
Scopes *debug_files_scopes(DebugFiles *files);

/* And not only those that it exports. */
bool debug_files_have_all_symbols(DebugFiles *files);

/* Whether another build is now at its path. */
bool debug_files_was_replaced(DebugFiles *files);
