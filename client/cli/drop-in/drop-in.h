/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the stand-ins for GCC's profiling tools share. */
#pragma once

#include "client/cli/options.h"

typedef int DropIn(int argc, char **argv, Error *error);

/* All of a main(). RUN returns the exit status, or a negative errno. USAGE is for --help. */
int drop_in_main(DropIn *run, const char *usage, int argc, char **argv);

/* As `perf record`. ARGV[0] is skipped. */
int drop_in_record(int argc, char **argv, bool wants_branches, Error *error);

/* The value of -gcov_version. GCC 12 and 13 ask for 1, and read only 2. */
int parse_gcov_version(const char *text, uint64_t *ret, Error *error);

/* For what getopt did not take. */
int refuse_option(int code, char **argv, Error *error);
