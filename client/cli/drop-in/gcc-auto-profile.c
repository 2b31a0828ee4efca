/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/drop-in/drop-in.h"

/* The kernel's branches are of no use to a compiler, and do no harm. */
static int run(int argc, char **argv, Error *error)
{
    for (; argc > 1 && (streq(argv[1], "--all") || streq(argv[1], "--kernel")); argc--)
        argv++;
    return drop_in_record(argc, argv, true, error);
}

int main(int argc, char **argv)
{
    return drop_in_main(run, "gcc-auto-profile [--all] [-c PERIOD] [-o perf.data] COMMAND...", argc,
                        argv);
}
