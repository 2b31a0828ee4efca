/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "client/util/terminal.h"
#include "common/base/text.h"

#define GAP 2
/* One long cell does not push the others of its column apart. */
#define COLUMN_WIDTH_MAX 40
#define LAST_COLUMN_WIDTH_MIN 24

void table_done(Table *table)
{
    texts_free(&table->cells);
    vector_free(&table->columns);
}

void table_add_column(Table *table, const char *title, Alignment alignment)
{
    VECTOR_PUSH(&table->columns, { alignment, title != NULL });
    if (title)
        table_add(table, "%s", title);
}

void table_add(Table *table, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = must_vasprintf(format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&table->cells, text_escape(text));
}

/* Zero where nothing is aligned by it. */
static int cell_width(const Table *table, size_t column, const char *text)
{
    bool is_open =
        column + 1 == table->columns.n && table->columns.items[column].alignment == ALIGN_LEFT;

    return is_open ? 0 : text_columns(text);
}

static void print_cut(FILE *stream, const char *text, int room)
{
    _cleanup_free_ char *cut = text_fit(text, room);

    fputs(cut, stream);
}

static void print_row(FILE *stream, const Table *table, char *const *cells, const int *widths,
                      int line_width)
{
    size_t n = table->columns.n;
    int used = 0;

    while (n > 1 && !cells[n - 1][strspn(cells[n - 1], " ")])
        n--;
    for (size_t i = 0; i < n; i++) {
        int width = cell_width(table, i, cells[i]), padding = MAX(widths[i] - width, 0);

        if (table->columns.items[i].alignment == ALIGN_RIGHT)
            fprintf(stream, "%*s%s", padding, "", cells[i]);
        else if (i + 1 < n)
            fprintf(stream, "%s%*s", cells[i], padding, "");
        else
            print_cut(stream, cells[i], MAX(line_width - used, LAST_COLUMN_WIDTH_MIN));
        if (i + 1 < n)
            fprintf(stream, "%*s", GAP, "");
        used += width + padding + GAP;
    }
}

void table_write(const Table *table, FILE *stream)
{
    size_t n = table->columns.n;
    _cleanup_free_ int *widths = must_calloc(n, sizeof *widths);

    if (n == 0)
        return;

    bool is_fancy = table->columns.items[0].has_title && isatty(fileno(stream));
    int columns = is_fancy && !table->is_never_cut ? terminal_columns(stream) : 0;
    bool is_bold = is_fancy && !getenv("NO_COLOR") && !streq(getenv("TERM") ?: "dumb", "dumb");

    for (size_t i = 0; i < table->cells.n; i++) {
        int width = cell_width(table, i % n, table->cells.items[i]);
        if (width <= COLUMN_WIDTH_MAX)
            widths[i % n] = MAX(widths[i % n], width);
    }
    for (size_t i = 0; i + n <= table->cells.n; i += n) {
        fputs(is_bold && i == 0 ? "\033[1m" : "", stream);
        print_row(stream, table, table->cells.items + i, widths, columns ?: INT32_MAX);
        fputs(is_bold && i == 0 ? "\033[0m\n" : "\n", stream);
    }
}

void table_print(const Table *table)
{
    table_write(table, stdout);
}
