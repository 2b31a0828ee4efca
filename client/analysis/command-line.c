/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/command-line.h"

#include <fnmatch.h>

#include "client/util/format.h"
#include "common/base/parse.h"

#define SHORT_LINE_BYTES 60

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

const char *command_line_argument(const ProcessRow *process, size_t index)
{
    ARGUMENTS_FOREACH(word, process)
        if (index-- == 0)
            return word;
    return NULL;
}

const char *command_line_source(const ProcessRow *process, size_t *ret_n)
{
    const char *before = "", *first = NULL;

    *ret_n = 0;
    ARGUMENTS_FOREACH(word, process) {
        if (is_source(word, before) && (*ret_n)++ == 0)
            first = word;
        before = word;
    }
    return first;
}

static const char *find_word_after(const ProcessRow *process, const char *option)
{
    const char *before = "";

    ARGUMENTS_FOREACH(word, process) {
        if (streq(before, option))
            return word;
        before = word;
    }
    return NULL;
}

char *command_line_path(const ProcessRow *process, const char *word)
{
    bool is_relative = *word != '/' && process->directory;
    _cleanup_free_ char *joined = must_asprintf("%s%s%s", is_relative ? process->directory : "",
                                                is_relative ? "/" : "", word);
    bool is_absolute = *joined == '/';
    _cleanup_vector_ Words names = {};
    Buffer path = {};

    for (char *rest = joined, *name; (name = strsep(&rest, "/"));)
        if (streq(name, "..") && names.n > 0 && !streq(names.items[names.n - 1], ".."))
            names.n--;
        else if (*name && !streq(name, "."))
            VECTOR_PUSH(&names, name);

    VECTOR_FOREACH(name, &names) {
        if (is_absolute || name > names.items)
            VECTOR_PUSH(&path, '/');
        buffer_append(&path, *name, strlen(*name));
    }
    buffer_append_string(&path, "");
    return (char *)path.items;
}

char *command_line_output(const ProcessRow *process)
{
    const char *output = find_word_after(process, "-o");
    size_t n;

    if (output)
        return command_line_path(process, output);

    if (streq(process->name, "ar") || fnmatch("*-ar", process->name, 0) == 0)
        ARGUMENTS_FOREACH(word, process)
            if (fnmatch("*.a", word, 0) == 0)
                return command_line_path(process, word);

    const char *source = command_line_source(process, &n);
    if (!source || !find_word_after(process, "-c"))
        return NULL;

    const char *name = basename(source);
    _cleanup_free_ char *object = must_asprintf("%.*s.o", (int)(strrchr(name, '.') - name), name);
    return command_line_path(process, object);
}

char *command_line_title(const ProcessRow *process)
{
    const char *source = NULL, *output = NULL;
    size_t n;

    if (!process->arguments)
        return must_strdup(process->name);

    const char *program = basename(process->arguments);
    if (process->arguments_size - (program - process->arguments) > SHORT_LINE_BYTES) {
        source = command_line_source(process, &n);
        output = find_word_after(process, "-o");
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

/* Returns what follows the option in WORD, or NULL if WORD is another one. make also takes -j
 * behind its options that have no value, as in -sj8. */
static const char *skip_jobs_option(const char *word)
{
    if (streq(word, "--jobs"))
        return "";
    if (*word == '-' && word[1 + strspn(word + 1, "Bikrsw")] == 'j')
        return strchr(word, 'j') + 1;
    return startswith(word, "--jobs=");
}

uint32_t command_line_jobs(const ProcessRow *process)
{
    bool awaits_value = false;
    uint64_t n_jobs = 0;

    ARGUMENTS_FOREACH(word, process) {
        const char *value = skip_jobs_option(word);

        if (value && !*value)
            n_jobs = JOBS_UNLIMITED;
        else if (value || awaits_value)
            parse_unsigned(value ?: word, JOBS_UNLIMITED, &n_jobs);
        awaits_value = value && !*value;
    }
    return (uint32_t)n_jobs;
}
