/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/log.h"

void diagnostics_add(Diagnostics *diagnostics, int priority, const char *format, ...)
{
    Diagnostic diagnostic = { .priority = priority };
    va_list arguments;

    if (!diagnostics)
        return;

    va_start(arguments, format);
    diagnostic.text = must_vasprintf(format, arguments);
    va_end(arguments);
    VECTOR_PUSH(diagnostics, diagnostic);
}

void diagnostics_done(Diagnostics *diagnostics)
{
    VECTOR_FOREACH(diagnostic, diagnostics)
        free(diagnostic->text);
    vector_free(diagnostics);
}

void diagnostics_flush(Diagnostics *diagnostics)
{
    if (diagnostics->n > 0)
        fflush(stdout);
    VECTOR_FOREACH(diagnostic, diagnostics)
        log_message(diagnostic->priority, "%s", diagnostic->text);
    diagnostics_done(diagnostics);
}
