/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/help.h"

#include "client/cli/option-table.h"
#include "client/util/terminal.h"

#define HELP_COLUMNS 80
#define OPTION_WIDTH 24

/* Columns are two or more spaces apart. */
static int last_column_of(const char *line)
{
    const char *column = line;

    for (const char *gap; (gap = strstr(column, "  "));)
        column = gap + strspn(gap, " ");
    return (int)(column - line);
}

void help_print_text(const char *text)
{
    _cleanup_free_ char *filled = must_strdup(text);
    bool is_kept = *text == ' ';

    for (size_t i = 1; text[i - 1] && text[i]; i++)
        if (text[i] == '\n' && !is_kept && text[i - 1] != '\n' && !strchr(" \n", text[i + 1]))
            filled[i] = ' ';
        else if (text[i] == '\n')
            is_kept = text[i + 1] == ' ';

    for (char *rest = filled, *line; (line = strsep(&rest, "\n"));)
        print_wrapped(stdout, line, 0, last_column_of(line), HELP_COLUMNS);
}

void help_print_item(const char *name, int width, const char *text)
{
    int indent = width + 3;

    printf("  %-*s ", width, name);
    if ((int)strlen(name) > width)
        printf("\n%*s", indent, "");
    print_wrapped(stdout, text, indent, indent, HELP_COLUMNS);
}

void help_print_usage(const char *label, const char *line)
{
    int used = printf("%-6s profctl ", label);

    print_wrapped(stdout, line, used, used, HELP_COLUMNS);
}

void help_print_options(OptionGroup groups)
{
    VECTOR_FOREACH(option, &option_table) {
        if (!(option->group & groups) || !option->help)
            continue;

        char letter[] = { '-', option->letter, option->name ? ',' : ' ', '\0' };
        bool has_space = option->name && option->value && !option_value_is_optional(option);
        _cleanup_free_ char *name =
            must_asprintf("%-3s %s%s%s%s", option->letter ? letter : "", option->name ? "--" : "",
                          option->name ?: "", has_space ? " " : "", option->value ?: "");

        help_print_item(name, OPTION_WIDTH, option->help);
    }
}
