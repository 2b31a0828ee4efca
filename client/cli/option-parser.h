/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses a command line by the table of options. */
#pragma once

#include "client/cli/options.h"

/* ARGV[0] is skipped. With IN_ORDER, options end at the first argument that is not one. After a
 * usage error the remaining options are still parsed, but the arguments are left out if it is
 * unclear where they begin. */
int options_parse(Options *options, OptionGroup groups, bool in_order, int argc, char **argv,
                  Error *error);

/* Sets ERROR to COMPLAINT and the quoted WORD, with any password masked. Returns -EINVAL. */
int refuse_word(const char *complaint, const char *word, Error *error);
