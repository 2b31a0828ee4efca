/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/command-line.h"

#include "client/util/format.h"

#define SHORT_LINE_BYTES 60

#define ARGUMENTS_FOREACH(word, process)                                                           \
    for (const char *word = (process)->arguments;                                                  \
         word && word < (process)->arguments + (process)->arguments_size;                          \
         word += strlen(word) + 1)

static const char *const source_suffixes[] = {
    ".c",  ".cc", ".cpp", ".cxx", ".C",   ".m",   ".mm",   ".cu", ".rs",
    ".go", ".d",  ".f",   ".f90", ".F90", ".adb", ".java", ".hs", ".S",
};

/* The word after one of these is no input. */
static const char *const naming_options[] = {
    "-o", "-dumpbase", "-dumpbase-ext", "-main-file-name", "-MD", "-MMD", "-MF", "-MT", "-MQ"
};

static char *format_words(const ProcessRow *process, const char *first)
{
    _cleanup_json_ json_object *words = json_new_array();

    ARGUMENTS_FOREACH(word, process)
        json_append(words, json_new_text(word == process->arguments ? first : word));
    return format_command(words);
}

char *command_line_format(const ProcessRow *process)
{
    return process->arguments ? format_words(process, process->arguments) : NULL;
}

static bool is_source(const char *word, const char *before)
{
    const char *dot = strrchr(word, '.');

    ARRAY_FOREACH(option, naming_options)
        if (streq(before, *option))
            return false;
    ARRAY_FOREACH(suffix, source_suffixes)
        if (dot && *word != '-' && !strchr(word, ' ') && streq(dot, *suffix))
            return true;
    return false;
}

char *command_line_title(const ProcessRow *process)
{
    const char *before = "", *source = NULL, *output = NULL;

    if (!process->arguments)
        return must_strdup(process->name);

    const char *program = basename(process->arguments);
    if (process->arguments_size - (program - process->arguments) > SHORT_LINE_BYTES)
        ARGUMENTS_FOREACH(word, process) {
            source = source ?: is_source(word, before) ? word : NULL;
            output = output ?: streq(before, "-o") ? word : NULL;
            before = word;
        }

    if (source || output)
        return must_asprintf("%s %s%s", program, source ? "" : "-o ", source ?: output);

    _cleanup_free_ char *line = format_words(process, program);
    size_t length = strnlen(line, SHORT_LINE_BYTES);

    /* Not within a character. */
    while (length > 0 && (line[length] & 0xc0) == 0x80)
        length--;
    return must_asprintf("%.*s%s", (int)length, line, line[length] ? "..." : "");
}
