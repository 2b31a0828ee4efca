/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A binary's functions, by address. */
#pragma once

#include <gelf.h>

#include "common/base/vector.h"

typedef struct Symbol {
    uint64_t start, size;
    const char *name; /* as the linker knows it */
    bool is_local;
    const char *file; /* the source file of a static function; NULL if the table names none */
} Symbol;

/* The `file` of a function from Go's table. Functions of one name there are one function to their
 * author: it with its wrappers, or the instances of a generic one. */
#define SYMBOL_FILE_GO "<go>"

typedef struct SymbolTable {
    Elf *elf;
    Elf_Data *entries;
    size_t strings_section;
    bool complete; /* the table is .symtab, and not only the exported symbols */
    bool indexed;
    uint64_t names_hash; /* can differ between two files with the same build-id */
    VECTOR(Symbol) symbols;
} SymbolTable;

/* Reads the table from the file. Returns its size in bytes. */
uint64_t symbol_table_load(SymbolTable *table, Elf *elf);
void symbol_table_done(SymbolTable *table);

/* Returns the symbol that contains ADDRESS, or NULL. It never falls back on the nearest symbol,
 * since the nearest export is usually another function. */
const Symbol *symbol_table_find(SymbolTable *table, uint64_t address);

/* Finds the symbol of any type that the binary defines under NAME. */
bool symbol_table_find_name(const SymbolTable *table, const char *name, GElf_Sym *ret);
