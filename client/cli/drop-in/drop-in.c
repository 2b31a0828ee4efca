/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/drop-in/drop-in.h"

#include <getopt.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/parse.h"

int drop_in_main(DropIn *run, const char *usage, int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    Error error;

    reserve_standard_descriptors();
    if (streq(first, "--help") || streq(first, "-help") || streq(first, "-h")) {
        printf("Usage: %s\n\nThis is " PACKAGE_STRING "'s stand-in; see profd-drop-in(7).\n",
               usage);
        return EXIT_SUCCESS;
    }

    int r = run(argc, argv, &error);
    if (r < 0)
        log_error("%s%s", error.message, r == -EINVAL ? "; see --help" : "");
    return r == -EINVAL ? EXIT_USAGE : r < 0 ? EXIT_FAILURE : r;
}

int parse_gcov_version(const char *text, uint64_t *ret, Error *error)
{
    if (parse_unsigned(text, 3, ret) < 0 || *ret == 0)
        return error_set(error, -EINVAL, "-gcov_version: '%s' is not 1, 2 or 3", text);
    return 0;
}

int refuse_option(int code, char **argv, Error *error)
{
    if (code == ':')
        return error_set(error, -EINVAL, "option '%s' needs a value", argv[optind - 1]);
    return optopt
               ? error_set(error, -EINVAL, "profd's stand-in has no option '-%c'", optopt)
               : error_set(error, -EINVAL, "profd's stand-in has no option '%s'", argv[optind - 1]);
}
