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
    CFI_COMPLEX,   /* needs expressions, as signal frames and PLT stubs do */
    CFI_SIGRETURN, /* a signal trampoline without CFI: the kernel's frame is on top of the stack */
} CfiKind;

/* What is special about a function of Go's runtime; see common/unwind/go.c. */
typedef enum GoRole {
    GO_ORDINARY,
    GO_SYSTEM_STACK, /* moves from a goroutine's stack to the thread's, and back */
    GO_MORE_STACK,   /* moves to the thread's stack in the place of its caller's prologue */
    GO_SCHEDULER,    /* leaves a goroutine for good */
    GO_CALLBACK,     /* moves from the thread's stack to a goroutine's, for a call from C */
    GO_VDSO_CALL,    /* moves to the thread's stack, and keeps its frame pointer */
    GO_SIGNAL,       /* is the signal handler */
    GO_INJECTED,     /* is called by a signal handler's change to the registers */
} GoRole;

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
    uint8_t go_role;
    bool is_derived; /* it was worked out from the instructions, and is in no table */
    /* These two describe a return address. */
    bool lacks_call;     /* no call precedes it */
    bool is_entry_point; /* it was planted at the bottom of a new stack, as by makecontext() */
    Dwarf_Frame *frame;  /* for CFI_COMPLEX */
} CfiRule;

typedef struct CfiTable {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* only for a binary with .debug_frame */
    Map rules;    /* the cached rules, by the key of cfi_table_remember() */
    Map distinct; /* owns the rules, keyed by hash: a few hundred serve all addresses */
} CfiTable;

/* Reads the table from the file. Returns its size in bytes. */
uint64_t cfi_table_load(CfiTable *table, Elf *elf);
void cfi_table_done(CfiTable *table);

/* Fills in the zeroed RULE for ADDRESS. PRESERVED has a bit for each callee-saved register. */
void cfi_table_lookup(CfiTable *table, uint64_t address, uint64_t preserved, CfiRule *rule);

/* Caches RULE under KEY, and takes over its `frame`. Returns the cached rule, which stays valid
 * until the next call. */
const CfiRule *cfi_table_remember(CfiTable *table, uint64_t key, const CfiRule *rule);

/* Returns the rule that is cached under KEY, or NULL. */
static inline const CfiRule *cfi_table_recall(const CfiTable *table, uint64_t key)
{
    return map_get_pointer(&table->rules, key);
}

/* Notes that a register is saved at OFFSET from the CFA. Returns false if RULE has no room. */
static inline bool cfi_rule_add_saved(CfiRule *rule, unsigned number, int32_t offset)
{
    if (rule->n_saved == CFI_SAVED_MAX)
        return false;
    rule->saved_registers[rule->n_saved] = (uint8_t)number;
    rule->saved_offsets[rule->n_saved++] = offset;
    return true;
}
