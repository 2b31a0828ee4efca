/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Notes and warnings about a result. The code that finds them only collects them, and its caller
 * decides where they go: to standard error, or into a page. */
#pragma once

#include <syslog.h>

#include "common/base/vector.h"

typedef struct Diagnostic {
    int priority; /* LOG_INFO or LOG_WARNING */
    char *text;   /* not escaped */
} Diagnostic;

typedef VECTOR(Diagnostic) Diagnostics;

/* Does nothing if DIAGNOSTICS is NULL. */
void diagnostics_add(Diagnostics *diagnostics, int priority, const char *format, ...)
    _printf_(3, 4);

#define diagnose_info(diagnostics, ...) diagnostics_add(diagnostics, LOG_INFO, __VA_ARGS__)
#define diagnose_warning(diagnostics, ...) diagnostics_add(diagnostics, LOG_WARNING, __VA_ARGS__)

void diagnostics_done(Diagnostics *diagnostics);

/* Flushes standard output, so that the diagnostics follow it, and then logs and frees them. */
void diagnostics_flush(Diagnostics *diagnostics);
