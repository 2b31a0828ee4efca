/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *error, const char *format, ...)
{
    /* One of the format's arguments may be the old message. */
    Error fresh = {};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
