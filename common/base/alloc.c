#include "common/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/log.h"

void out_of_memory(void)
{
    log_error("out of memory");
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

char *must_asprintf(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    return text;
}
