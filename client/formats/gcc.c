/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports an AutoFDO profile for the GCC version that --gcc-version names, or else for the
 * installed one. */
#include "client/formats/exporter.h"
#include "client/pgo/diagnostics.h"
#include "client/pgo/gcc-profile.h"
#include "client/pgo/lines.h"
#include "client/pgo/producer.h"
#include "common/base/parse.h"

DEFINE_CLEANUP(FILE *, pclose)

/* If $CC is clang, it lacks this option. If it is not there at all, gcc would be a wrong guess. */
#define VERSION_QUERY                                                                              \
    "{ ${CC:-gcc} -dumpfullversion || { [ $? != 127 ] && gcc -dumpfullversion; }; } 2> /dev/null"

static int find_gcc_version(const ExportSpec *spec, uint64_t *ret, Error *error)
{
    _cleanup_(pclosep) FILE *compiler = spec->gcc_version ? NULL : popen(VERSION_QUERY, "re");
    char text[32] = "";

    if (compiler && fgets(text, sizeof text, compiler))
        text[strcspn(text, ".-")] = '\0';

    *ret = spec->gcc_version;
    if (!*ret && parse_unsigned(text, UINT32_MAX, ret) < 0)
        return error_set(error, -ENOENT,
                         "cannot ask $CC or gcc for its version; give --gcc-version, such as 14");
    if (*ret < GCC_OLDEST)
        return error_set(error, -EOPNOTSUPP, "the profile needs GCC %d or later, not GCC %u",
                         GCC_OLDEST, (unsigned)*ret);
    return 0;
}

int export_gcc(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};
    _cleanup_(source_profile_done) SourceProfile counts = {};
    uint64_t gcc = 0;

    int r = find_gcc_version(spec, &gcc, error)
                ?: training_load(&training, &spec->binaries, profile, error);
    if (r < 0)
        return r;

    r = lines_count(&counts, &training, (uint32_t)gcc, error);
    if (r < 0)
        return r;

    gcc_profile_write(&counts, (uint32_t)gcc, output->stream, profile->diagnostics);
    diagnose_info(profile->diagnostics, "the profile is for GCC %u", (unsigned)gcc);
    if (gcc < GCC_WITH_VERSION_3)
        diagnose_info(
            profile->diagnostics,
            "add -fno-unroll-loops -fno-peel-loops, or that GCC unrolls even short loops");
    training_summarize(&training);
    return 0;
}
