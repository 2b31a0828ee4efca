/* What can be found today about a binary that was recorded: its code, its symbols and its DWARF.
 * Each is looked for when it is first asked for, and counts only if it is of the same build.
 * docs/debug-info.md lists the places. */
#pragma once

#include "client/debuginfo/debuginfod.h"
#include "client/debuginfo/directory-index.h"
#include "client/debuginfo/elf-file.h"
#include "client/debuginfo/scopes.h"
#include "common/elf/symbols.h"

typedef struct Module Module;

/* A zeroed one is ready. */
typedef struct Modules {
    Shelf shelf;
    Downloader downloader;

    /* Private. */
    Interner identities;
    VECTOR(Module *) all;
} Modules;

void modules_done(Modules *modules);

/* PATH is where it was when it ran. */
Module *modules_get(Modules *modules, const char *identity, const char *path);

/* Each gives NULL if there is none. Addresses are the linker's. */
const ElfFile *module_code(Module *module);
const Symbol *module_find_symbol(Module *module, uint64_t address);
const Symbol *module_find_stub(Module *module, uint64_t address); /* only those of the PLT */
Scopes *module_scopes(Module *module);

/* And not only those that it exports. */
bool module_has_all_symbols(Module *module);

/* Whether another build is now at its path. */
bool module_was_replaced(Module *module);
