/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recorded process's command line, for people. The caller frees the results. */
#pragma once

#include "common/recording/rows.h"

/* As a shell would need it. NULL if it is not known. */
char *command_line_format(const ProcessRow *process);

/* "cc1 parser.c", "ld -o prog", "sleep 5": a compiler's whole line hides what it is working on. */
char *command_line_title(const ProcessRow *process);
