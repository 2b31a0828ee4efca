/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/config-reader.h"

#include <ctype.h>

#include "common/base/parse.h"
#include "common/base/text.h"

int config_reader_init(ConfigReader *reader, char *text, size_t size, Error *error)
{
    if (strlen(text) < size)
        return error_set(error, -EILSEQ, "it has NUL bytes, as UTF-16 does; save it as UTF-8");

    *reader = (ConfigReader){ .rest = (char *)startswith(text, BYTE_ORDER_MARK) ?: text };
    return 0;
}

/* A line ends with LF, CR LF or CR. */
static char *next_line(ConfigReader *reader)
{
    char *line = reader->rest, *end = line + strcspn(line, "\r\n");

    reader->rest = startswith(end, "\r\n") ? end + 2 : end + (*end != '\0');
    reader->line++;
    *end = '\0';
    return (char *)skip_spaces(line);
}

static bool is_blank_or_comment(const char *text)
{
    text = skip_spaces(text);
    return !*text || *text == '#' || *text == ';';
}

static void cut_at(const char *start, char *end)
{
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
}

static int read_quoted_value(char *quote, ConfigEntry *entry, Error *error)
{
    char *end = strchr(quote + 1, *quote);

    if (!end)
        return error_set(error, -EINVAL, "the quote is not closed");
    if (!is_blank_or_comment(end + 1))
        return error_set(error, -EINVAL, "there is text after the closing quote");

    *end = '\0';
    entry->value = quote + 1;
    return 0;
}

/* '#' starts a comment anywhere, and ';' at the start of a word. */
static void read_plain_value(char *start, ConfigEntry *entry)
{
    char *end = start;
    bool follows_space = true;

    for (; *end && *end != '#' && !(*end == ';' && follows_space); end++)
        follows_space = isspace((unsigned char)*end);

    entry->touches_comment = *end && (end == start || !follows_space);
    entry->value = start;
    cut_at(start, end);
}

static int read_entry(char *line, ConfigEntry *entry, Error *error)
{
    char *separator = line + strcspn(line, "=:#");

    if (separator == line || (*separator != '=' && *separator != ':'))
        return error_set(error, -EINVAL, "expected NAME = VALUE");

    char *value = (char *)skip_spaces(separator + 1);
    entry->name = line;
    cut_at(line, separator);

    if (*value == '"' || *value == '\'')
        return read_quoted_value(value, entry, error);
    read_plain_value(value, entry);
    return 0;
}

int config_reader_next(ConfigReader *reader, ConfigEntry *ret, Error *error)
{
    while (*reader->rest) {
        char *line = next_line(reader);
        const char *heading_end = *line == '[' ? strchr(line, ']') : NULL;

        if (is_blank_or_comment(heading_end ? heading_end + 1 : line))
            continue;

        *ret = (ConfigEntry){ .line = reader->line };
        return read_entry(line, ret, error) ?: 1;
    }
    return 0;
}
