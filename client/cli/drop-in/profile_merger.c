/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stand-in for profile_merger, which adds up AutoFDO profiles for GCC. */
#include <getopt.h>

#include "client/cli/drop-in/drop-in.h"
#include "client/pgo/afdo.h"
#include "client/util/output.h"
#include "common/base/io.h"
#include "common/base/log.h"

static const struct option names[] = {
    { "gcov_version", required_argument, NULL, 'v' },
    { "output_file", required_argument, NULL, 'o' },
    {},
};

/* The two versions encode discriminators differently, so they do not mix. */
static int add_file(SourceProfile *profile, const char *path, uint64_t *version, Error *error)
{
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_free_ char *data = NULL;
    size_t size;

    int r = fd < 0 ? negative_errno() : read_all(fd, &data, &size);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);

    r = afdo_read(profile, data, size, error);
    if (r < 0)
        return error_set(error, r, "%s: %s", path, error->message);
    if (*version && MAX(*version, 2) != (uint64_t)r)
        return error_set(error, -EMEDIUMTYPE, "%s has version %d, and not %d", path, r,
                         (int)MAX(*version, 2));

    *version = (uint64_t)r;
    return 0;
}

static int run(int argc, char **argv, Error *error)
{
    _cleanup_(source_profile_done) SourceProfile profile = {};
    _cleanup_(output_close) Output output = {};
    const char *path = "fbdata.afdo";
    uint64_t version = 0;
    int r = 0;

    for (int code; r == 0 && (code = getopt_long_only(argc, argv, ":", names, NULL)) >= 0;)
        if (code == 'o')
            path = optarg;
        else
            r = code == 'v' ? parse_gcov_version(optarg, &version, error)
                            : refuse_option(code, argv, error);

    /* GCC's build names no file for a compiler that never ran, such as lto1. */
    if (r == 0 && optind == argc && !version)
        return error_set(error, -EINVAL, "name the profiles to merge");
    for (int i = optind; r == 0 && i < argc; i++)
        r = add_file(&profile, argv[i], &version, error);
    if (r == 0 && source_profile_finish(&profile) == 0)
        log_warning("%s will be empty, since there are no counts to merge; GCC 16 takes all code "
                    "that it compiles with that for cold",
                    path);

    r = r ?: output_open(&output, path, error);
    if (r < 0)
        return r;

    afdo_write(&profile, (uint32_t)MAX(version, 2), output.stream);
    return output_commit(&output, error);
}

int main(int argc, char **argv)
{
    return drop_in_main(run, "profile_merger FILE... [--output_file fbdata.afdo] [-gcov_version N]",
                        argc, argv);
}
