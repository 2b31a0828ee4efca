/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints the parts of --help to standard output, in lines of at most 80 columns. */
#pragma once

#include "client/cli/options.h"

/* Fills each paragraph of TEXT anew. A line that starts with a space is kept as a line. */
void help_print_text(const char *text);

/* Prints an item of a list whose names take WIDTH columns. */
void help_print_item(const char *name, int width, const char *text);

/* Prints one line of a synopsis, after LABEL. */
void help_print_usage(const char *label, const char *line);

void help_print_options(OptionGroup groups);
