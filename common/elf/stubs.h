/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names for the stubs of a procedure linkage table, as in "puts@plt". Few linkers give them any. */
#pragma once

#include "common/base/map.h"
#include "common/elf/symbols.h"

#define STUB_SUFFIX "@plt"

/* A zeroed one is empty. */
typedef struct StubTable {
    Elf *elf;
    VECTOR(Symbol) stubs;
    Map unnamed; /* their numbers, by the address from which they load their target */
    Texts names;
} StubTable;

/* ELF must outlive the table. */
void stub_table_load(StubTable *table, Elf *elf);
void stub_table_done(StubTable *table);

const Symbol *stub_table_find(StubTable *table, uint64_t address);
