/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses a command line by the table of options, and prints their help. */
#pragma once

#include "client/cli/options.h"

/* ARGV[0] is skipped. With IN_ORDER, all from the first argument on is arguments.
 * After a mistake the rest is still read, but the arguments are left out if it is unclear where
 * they begin. */
int options_parse(Options *options, OptionGroup groups, bool in_order, int argc, char **argv,
                  Error *error);

/* Fails with -EINVAL, and quotes a word of the command line without any password in it. */
int refuse_word(const char *complaint, const char *word, Error *error);

void options_print_help(OptionGroup groups);
