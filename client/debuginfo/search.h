/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the code, the symbols and the DWARF of a recorded binary at the time of the report. Each is
 * searched for on first use. A file is accepted only if it is of the same build, which the binary's
 * identity (its build-id, or else a hash of its contents) tells. docs/debug-info.md lists the
 * locations. */
#pragma once

#include "client/debuginfo/debuginfod.h"
#include "client/debuginfo/directory-index.h"
#include "client/debuginfo/scopes.h"
#include "common/elf/binary.h"
#include "common/elf/symbols.h"

/* The files found for one binary. The DebugSearch owns them. */
typedef struct DebugFiles DebugFiles;

/* A zeroed DebugSearch is ready. */
typedef struct DebugSearch {
    DirectoryIndex index;
    Downloader downloader;

    /* Private. */
    Interner identities;
    VECTOR(DebugFiles *) all;
} DebugSearch;

void debug_search_done(DebugSearch *search);

/* Returns the entry for the binary with this IDENTITY, and adds it if it is new. PATH is where the
 * binary was when it ran. */
DebugFiles *debug_search_find(DebugSearch *search, const char *identity, const char *path);

/* Takes over a binary that the user has named, and prefers it to any file that is found later. */
DebugFiles *debug_search_add(DebugSearch *search, Binary *binary);

/* A named file may hold only the debug info. PATH is where the binary was when it ran. */
void debug_files_try_code_at(DebugFiles *files, const char *path);

const char *debug_files_identity(const DebugFiles *files);

/* The fullest symbol table that was found, which may be empty. */
SymbolTable *debug_files_symbols(DebugFiles *files);

/* These return NULL if nothing is found. Addresses are link-time virtual addresses. */
const Binary *debug_files_code(DebugFiles *files);
const Symbol *debug_files_find_symbol(DebugFiles *files, uint64_t address);
const Symbol *debug_files_find_stub(DebugFiles *files, uint64_t address); /* only PLT stubs */
Dwarf *debug_files_dwarf(DebugFiles *files);
Scopes *debug_files_scopes(DebugFiles *files);

/* Whether source lines were found: in debug info, or in a Go program's own table. */
bool debug_files_have_lines(DebugFiles *files);

/* Like scopes_find(). Go's table gives only the innermost line. */
size_t debug_files_find_places(DebugFiles *files, uint64_t address,
                               SourcePlace ret[INLINE_DEPTH_MAX]);

/* The index is empty if there is no debug info. */
UnitIndex *debug_files_units(DebugFiles *files);

/* Returns the discriminator of a row in a line table. libdw's own function may not. */
uint32_t debug_files_discriminator(const DebugFiles *files, Dwarf_Line *row);

/* Whether a full symbol table (.symtab) was found, and not only the exported symbols. */
bool debug_files_have_all_symbols(DebugFiles *files);

/* Whether the file at the binary's recorded path is now a different build. */
bool debug_files_was_replaced(DebugFiles *files);
