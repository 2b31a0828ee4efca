/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void out_of_memory(void)
{
    /* The log is built on this file, so this writes to standard error directly. */
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _Exit(EXIT_FAILURE);
}

void *must_calloc(size_t n, size_t size)
{
    return MUST(calloc(MAX(n, 1), size));
}

char *must_strdup(const char *text)
{
    return MUST(strdup(text));
}

char *must_vasprintf(const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

char *must_asprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = must_vasprintf(format, arguments);
    va_end(arguments);
    return text;
}
