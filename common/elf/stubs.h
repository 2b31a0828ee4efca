/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names for the stubs of a procedure linkage table, as in "puts@plt". Few linkers emit symbols for
 * these stubs. */
#pragma once

#include "common/base/map.h"
#include "common/elf/symbols.h"

#define STUB_SUFFIX "@plt"

/* A zeroed StubTable is empty. */
typedef struct StubTable {
    Elf *elf;
    VECTOR(Symbol) stubs;
    Map unnamed; /* numbers of the stubs yet to be named, by the GOT slot that they load */
    Texts names;
} StubTable;

/* ELF must outlive the table. */
void stub_table_load(StubTable *table, Elf *elf);
void stub_table_done(StubTable *table);

const Symbol *stub_table_find(StubTable *table, uint64_t address);
