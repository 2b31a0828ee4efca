/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A binary's call frame information, reduced to rules that are quick to apply. */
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

/* Registers have their DWARF numbers. The CFA is the caller's stack pointer. */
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
    Map rules;    /* by address */
    Map distinct; /* owns them, by a hash: a few hundred serve all addresses */
} CfiTable;

/* Reads the table from the file. Returns its size in bytes. */
uint64_t cfi_table_load(CfiTable *table, Elf *elf);
void cfi_table_done(CfiTable *table);

/* PRESERVED has a bit for each register that a callee must restore. The rule stays valid until the
 * next call. */
const CfiRule *cfi_table_find(CfiTable *table, uint64_t address, uint64_t preserved);

/* NULL unless it has been found before. */
static inline const CfiRule *cfi_table_peek(const CfiTable *table, uint64_t address)
{
    return map_get_pointer(&table->rules, address);
}
