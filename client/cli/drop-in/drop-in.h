/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Code shared by the drop-in replacements for the profiling tools that GCC's build calls: perf,
 * gcc-auto-profile, create_gcov and profile_merger. */
#pragma once

#include "client/cli/options.h"

typedef int DropIn(int argc, char **argv, Error *error);

/* Implements a drop-in's main(). RUN returns the exit status, or a negative errno. USAGE is printed
 * for --help. */
int drop_in_main(DropIn *run, const char *usage, int argc, char **argv);

/* Runs a recording from the arguments of `perf record`. ARGV[0] is skipped. */
int drop_in_record(int argc, char **argv, bool wants_branches, Error *error);

/* Parses the value of -gcov_version. GCC 12 and 13 ask for version 1, but read only version 2. */
int parse_gcov_version(const char *text, uint64_t *ret, Error *error);

/* Sets ERROR for an unknown option or a missing value, and returns -EINVAL. CODE is what getopt
 * returned. */
int refuse_option(int code, char **argv, Error *error);
