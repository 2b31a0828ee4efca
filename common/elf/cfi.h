/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A binary's call frame information (CFI), reduced to rules that are quick to apply. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/map.h"

#define CFI_SAVED_MAX 12

typedef enum CfiKind {
    CFI_NONE,      /* nothing is known about this address */
    CFI_OUTERMOST, /* there is no caller */
    CFI_SIMPLE,
    CFI_COMPLEX, /* needs expressions, as signal frames and PLT stubs do */
} CfiKind;

/* How to find the caller's registers at one address. Registers have their DWARF numbers. The CFA
 * (canonical frame address) is the caller's stack pointer. */
typedef struct CfiRule {
    uint8_t kind;
    uint8_t return_register;
    uint8_t cfa_register;
    uint8_t n_saved;
    int32_t cfa_offset;
    uint8_t saved_registers[CFI_SAVED_MAX];
    int32_t saved_offsets[CFI_SAVED_MAX]; /* from the CFA */
    bool signal_frame;
    Dwarf_Frame *frame; /* for CFI_COMPLEX */
} CfiRule;

typedef struct CfiTable {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* only for a binary with .debug_frame */
    Map rules;    /* the cached rules, by address */
    Map distinct; /* owns the rules, keyed by hash: a few hundred serve all addresses */
} CfiTable;

/* Reads the table from the file. Returns its size in bytes. */
uint64_t cfi_table_load(CfiTable *table, Elf *elf);
void cfi_table_done(CfiTable *table);

/* Returns the rule for ADDRESS, which stays valid until the next call. PRESERVED has a bit for each
 * callee-saved register. */
const CfiRule *cfi_table_find(CfiTable *table, uint64_t address, uint64_t preserved);

/* Returns the rule for ADDRESS if cfi_table_find() has already cached it, or else NULL. */
static inline const CfiRule *cfi_table_peek(const CfiTable *table, uint64_t address)
{
    return map_get_pointer(&table->rules, address);
}
