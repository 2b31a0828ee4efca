/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/flags.h"

#include <inttypes.h>
#include <xxhash.h>

#include "client/pgo/portable/stamp.h"
#include "client/pgo/producer.h"
#include "client/util/output.h"
#include "common/base/io.h"

#define CLANG_WITH_JOINED_OPTIONS 17
#define SHARE_OF_WHOLE_TRAINING 0.95
#define SHELL_CHARACTERS " \t\n\r\"'`$\\;&|<>()*?[]{}#"

static void add(Texts *flags, const char *flag)
{
    VECTOR_PUSH(flags, must_strdup(flag));
}

void flags_for_training(const Compiler *compiler, Texts *flags)
{
    add(flags, "-g");
    if (compiler->clang)
        add(flags, "-fdebug-info-for-profiling");
}

/* A build farm's users often have no home. */
static char *default_directory(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

    if (cache && *cache == '/')
        return must_asprintf("%s/profd/pgo", cache);
    if (home && access(home, W_OK) == 0)
        return must_asprintf("%s/.cache/profd/pgo", home);
    return must_strdup(".profd-pgo");
}

/* A file that is there already is left alone, since a build may depend on its time. */
static int save(const char *path, const char *data, size_t size, Error *error)
{
    _cleanup_(output_close) Output output = {};
    _cleanup_close_ int fd = open_regular_file(path);
    _cleanup_free_ char *old = NULL;
    size_t old_size;

    if (fd >= 0 && read_all(fd, &old, &old_size) >= 0 && old_size == size &&
        memcmp(old, data, size) == 0)
        return 0;

    int r = output_open(&output, path, error);
    if (r < 0)
        return r;
    fwrite(data, 1, size, output.stream);
    return output_commit(&output, error);
}

static int write_converted(const Fit *fit, const Compiler *compiler, const char *directory,
                           char **ret_path, Diagnostics *diagnostics, Error *error)
{
    _cleanup_free_ char *cache = directory ? NULL : default_directory(), *data = NULL;
    size_t size = 0;

    directory = directory ?: cache;

    int r = make_directories(directory, 0777);
    _cleanup_free_ char *absolute = r < 0 ? NULL : realpath(directory, NULL);
    if (!absolute)
        return error_set(error, r < 0 ? r : negative_errno(), "cannot create %s: %m%s", directory,
                         cache ? "; give -o another directory" : "");

    FILE *stream = MUST(open_memstream(&data, &size));
    portable_convert(fit, compiler, stream, diagnostics);
    fclose(stream);

    *ret_path = must_asprintf("%s/%016" PRIx64 ".%s", absolute, (uint64_t)XXH3_64bits(data, size),
                              compiler->gcc ? "afdo" : "prof");
    return save(*ret_path, data, size, error);
}

static void add_gcc_flags(const Stamp *stamp, const Compiler *compiler, const char *path,
                          Texts *flags)
{
    const Fit *fit = stamp->fit;
    const Portable *profile = fit->profile;
    bool is_as_trained = compiler_targets(compiler, profile->machine) &&
                         !portable_is_for_another_gcc(profile, compiler);

    VECTOR_PUSH(flags, must_asprintf("-fauto-profile=%s", path));

    /* These versions take no numbers of iterations from the profile, and unroll short loops. */
    if (compiler->gcc < GCC_WITH_VERSION_3) {
        add(flags, "-fno-unroll-loops");
        add(flags, "-fno-peel-loops");
    }

    /* The loops that crash GCC 12 are known only in the code that it built for the training. This
     * model, that of a plain -O2, peels no loop and so avoids the crash. */
    if (compiler->gcc == GCC_WITH_ZERO_DIVISION && (!is_as_trained || fit_has_edits(fit)))
        add(flags, "-fvect-cost-model=very-cheap");

    /* Otherwise a function that the training did not know is optimized for size. */
    if (compiler->gcc >= GCC_WITH_VERSION_3 &&
        (!is_as_trained || fit_share(fit, true) < SHARE_OF_WHOLE_TRAINING))
        add(flags, "-fprofile-partial-training");

    /* The debug info would have the profile's path, which -ffile-prefix-map does not change. */
    add(flags, "-gno-record-gcc-switches");
    VECTOR_PUSH(flags, must_asprintf("-Wa,--defsym,%s=1", stamp->name));
}

/* Each flag is one word, since libtool drops the words that it does not know. */
static void add_internal_option(const Compiler *compiler, const char *option, const char *value,
                                Texts *flags)
{
    if (compiler->clang >= CLANG_WITH_JOINED_OPTIONS) {
        VECTOR_PUSH(flags, must_asprintf("-Xclang=%s", option));
        VECTOR_PUSH(flags, must_asprintf("-Xclang=%s", value));
    } else {
        VECTOR_PUSH(flags, must_asprintf("-Wp,%s,%s", option, value));
    }
}

static void add_clang_flags(const Stamp *stamp, const Compiler *compiler, const char *path,
                            Texts *flags)
{
    /* Assembling a file uses none of the flags, which -Werror would refuse. */
    add(flags, "--start-no-unused-arguments");
    VECTOR_PUSH(flags, must_asprintf("-fprofile-sample-use=%s", path));
    if (compiler->clang >= CLANG_WITH_JOINED_OPTIONS)
        add(flags, "-fsample-profile-use-profi");
    else
        add_internal_option(compiler, "-mllvm", "-sample-profile-use-profi", flags);

    /* A block or a call with a discriminator would not find the count of its whole line. */
    if (!portable_gives_blocks(stamp->fit->profile, compiler))
        add_internal_option(compiler, "-mllvm", "-no-discriminators", flags);

    add_internal_option(compiler, "-record-command-line", stamp->name, flags);
    add(flags, "--end-no-unused-arguments");
}

int flags_for_profile(const Fit *fit, const Compiler *compiler, const char *directory, Texts *flags,
                      Diagnostics *diagnostics, Error *error)
{
    _cleanup_free_ char *path = NULL;

    int r = write_converted(fit, compiler, directory, &path, diagnostics, error);
    if (r < 0)
        return r;

    Stamp stamp;
    stamp_init(&stamp, fit);
    if (compiler->gcc)
        add_gcc_flags(&stamp, compiler, path, flags);
    else
        add_clang_flags(&stamp, compiler, path, flags);
    return 0;
}

int flags_join(const Texts *flags, char **ret, Error *error)
{
    _cleanup_vector_ Buffer line = {};

    VECTOR_FOREACH(flag, flags) {
        if (strpbrk(*flag, SHELL_CHARACTERS))
            return error_set(error, -EILSEQ,
                             "a shell would split or expand '%s'; give -o a directory with a plain "
                             "path",
                             *flag);
        buffer_append(&line, " ", line.n > 0);
        buffer_append(&line, *flag, strlen(*flag));
    }
    VECTOR_PUSH(&line, '\0');
    *ret = (char *)TAKE_PTR(line.items);
    return 0;
}

const PortableBinary *flags_find_interposable(const Portable *profile, bool is_gcc)
{
    if (!is_gcc || strstr(getenv("CFLAGS") ?: "", FLAG_NO_INTERPOSITION) ||
        strstr(getenv("CXXFLAGS") ?: "", FLAG_NO_INTERPOSITION))
        return NULL;

    VECTOR_FOREACH(binary, &profile->binaries)
        if (binary->is_interposable)
            return binary;
    return NULL;
}

void flags_advise(const PortableBinary *library, Diagnostics *diagnostics)
{
    diagnose_info(diagnostics,
                  "advice: %s may gain much more with " FLAG_NO_INTERPOSITION ", since GCC inlines "
                  "none of its exported functions without that. LD_PRELOAD can then no longer "
                  "replace them in the library's own calls, so the flag is yours to add, for "
                  "training too",
                  library->name);
}
