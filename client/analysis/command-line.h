/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Formats a recorded process's command line for display. The caller frees the results. */
#pragma once

#include "common/recording/rows.h"

/* Returns the full command line, quoted for a shell, or NULL if it was not recorded. */
char *command_line_format(const ProcessRow *process);

/* Returns a short title, such as "cc1 parser.c", "ld -o prog" or "sleep 5". A compiler's full
 * command line would hide which file it is working on. */
char *command_line_title(const ProcessRow *process);
