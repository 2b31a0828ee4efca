/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints aligned columns. Cells may hold any bytes: they are escaped here. */
#pragma once

#include <stdio.h>

#include "common/base/vector.h"

typedef enum Alignment {
    ALIGN_LEFT,
    ALIGN_RIGHT,
} Alignment;

typedef struct TableColumn {
    Alignment alignment;
    bool has_title;
} TableColumn;

/* A zeroed Table is empty. */
typedef struct Table {
    VECTOR(TableColumn) columns;
    Texts cells;
    bool is_never_cut;
} Table;

void table_done(Table *table);

/* Either all columns have a title, or none has. */
void table_add_column(Table *table, const char *title, Alignment alignment);

/* Adds the next cell. Cells fill the rows from left to right. */
void table_add(Table *table, const char *format, ...) _printf_(2, 3);

/* Adds a row to a table that has two columns. */
#define TABLE_ADD_PAIR(table, title, ...)                                                          \
    (table_add(table, "%s", title), table_add(table, __VA_ARGS__))

/* Prints the table. On a terminal, a table with titles has its last column cut in the middle
 * to fit the terminal's width, unless `is_never_cut` is set. */
void table_write(const Table *table, FILE *stream);
void table_print(const Table *table);
