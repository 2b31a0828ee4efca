/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The function table of a Go program (.gopclntab), in the formats of Go 1.18 and later. Go's
 * runtime needs the table, so stripping leaves it in place. */
#pragma once

#include "common/base/cursor.h"
#include "common/elf/function-bounds.h"

/* A zeroed table has no functions. */
typedef struct GoTable {
    AddressRange text; /* the code of all its functions */

    /* Private. */
    Cursor names, units, files, values, functions;
    uint64_t n_functions;
    uint8_t instruction_bytes; /* the unit of a distance between addresses */
    bool has_start_lines;
} GoTable;

typedef struct GoFunction {
    uint64_t start, size;
    const char *name;
    bool writes_sp; /* it sets the stack pointer to a value that its frame size does not give */
    uint32_t start_line; /* zero if it is not known */

    /* Private. */
    uint32_t frame_sizes, files, lines, unit;
} GoFunction;

/* Reads the table from the file, if that has one. Returns its size in bytes. */
uint64_t go_table_load(GoTable *table, Elf *elf);

/* Finds the function that contains a virtual address. */
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *ret);

/* Whether the name of any function ends in NAME. */
bool go_table_has_name(const GoTable *table, const char *name);

/* Returns by how much FUNCTION has lowered the stack pointer at ADDRESS, or a negative number. */
int32_t go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address);

/* Returns the source file of the code at ADDRESS, or NULL. For inlined code, the file and the line
 * are those of the function that was inlined. */
const char *go_table_line(const GoTable *table, const GoFunction *function, uint64_t address,
                          uint32_t *ret_line);
