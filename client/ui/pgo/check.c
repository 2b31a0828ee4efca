/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/check.h"

#include <fts.h>
#include <sys/stat.h>

#include "client/pgo/portable/stamp.h"
#include "client/pgo/program.h"
#include "client/ui/pgo/show.h"
#include "client/util/format.h"
#include "common/base/log.h"
#include "common/base/text.h"

typedef struct CheckedBinary {
    char *path;
    ProfileUse use;
} CheckedBinary;

typedef struct Checker {
    const Portable *profile;
    const CheckSpec *spec;
    Stamp stamp;
    VECTOR(CheckedBinary) binaries;
} Checker;

static void checker_done(Checker *checker)
{
    VECTOR_FOREACH(binary, &checker->binaries)
        free(binary->path);
    vector_free(&checker->binaries);
}

/* Each file has its own search, or one copy of a build would vouch for another. */
static int judge_binary(const Checker *checker, const char *path, ProfileUse *ret, Error *error)
{
    _cleanup_(debug_search_done) DebugSearch search = {};
    DebugFiles *files;

    VECTOR_FOREACH(directory, &checker->spec->debug_directories)
        VECTOR_PUSH(&search.index.roots, must_strdup(*directory));

    int r = program_open(&search, path, &files, error);
    if (r == 0)
        *ret = stamp_judge(&checker->stamp, files, 1 - checker->spec->matched_min);
    return r;
}

/* The version of a library does not count. */
static size_t stem_length(const char *name)
{
    const char *suffix = strstr(name, ".so");

    return suffix ? (size_t)(suffix - name) : strlen(name);
}

static bool was_trained(const Portable *profile, const char *name)
{
    VECTOR_FOREACH(binary, &profile->binaries)
        if (stem_length(name) == stem_length(binary->name) &&
            strncmp(name, binary->name, stem_length(name)) == 0)
            return true;
    return false;
}

static int compare_names(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* A directory may also have binaries that no flags reach, such as those in other languages. */
static void add_directory(Checker *checker, const char *path)
{
    _cleanup_free_ char *root = must_strdup(path);
    FTS *walk = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_names);
    Error ignored;
    ProfileUse use;

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F &&
            judge_binary(checker, entry->fts_path, &use, &ignored) == 0 &&
            (use == USE_RIGHT || was_trained(checker->profile, entry->fts_name)))
            VECTOR_PUSH(&checker->binaries, { must_strdup(entry->fts_path), use });
    if (walk)
        fts_close(walk);
}

static int add_path(Checker *checker, const char *path, Error *error)
{
    struct stat status;
    ProfileUse use;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        add_directory(checker, path);
        return 0;
    }

    int r = judge_binary(checker, path, &use, error);
    if (r == 0)
        VECTOR_PUSH(&checker->binaries, { must_strdup(path), use });
    return r;
}

static void print_as_json(const Checker *checker, const Fit *fit, bool is_stale)
{
    json_object *json = json_new_object(), *binaries = json_new_array();

    VECTOR_FOREACH(binary, &checker->binaries) {
        json_object *one = json_new_object();

        json_set_text(one, "path", binary->path);
        json_set_boolean(one, "builtWithProfile", binary->use == USE_RIGHT);
        json_append(binaries, one);
    }
    fit_add_json(fit, json);
    json_set_boolean(json, "stale", is_stale);
    json_set(json, "binaries", binaries);
    print_json(json);
}

static void print_as_text(const Checker *checker, const Fit *fit)
{
    VECTOR_FOREACH(binary, &checker->binaries) {
        _cleanup_free_ char *path = text_escape(binary->path);

        if (binary->use == USE_RIGHT)
            printf("%s %s.\n", path, profile_use_describe(binary->use));
    }
    printf("%s of the counts match the sources.\n", format_share(fit->matched, fit->count).text);
    fit_print_losses(fit);
}

int check_run(const Fit *fit, const CheckSpec *spec, Error *error)
{
    _cleanup_(checker_done) Checker checker = { fit->profile, .spec = spec };
    bool is_stale = fit_share(fit, false) < spec->matched_min, has_failed = is_stale;

    stamp_init(&checker.stamp, fit);
    VECTOR_FOREACH(path, &spec->paths) {
        int r = add_path(&checker, *path, error);
        if (r < 0)
            return r;
    }

    if (spec->as_json)
        print_as_json(&checker, fit, is_stale);
    else
        print_as_text(&checker, fit);
    fflush(stdout);

    if (is_stale)
        log_error("the profile is stale: under %g%% of its counts match; %s",
                  100 * spec->matched_min,
                  fit->missing == fit->count ? "is --source-dir the top of the source tree?"
                                             : "train again");
    if (spec->paths.n > 0 && checker.binaries.n == 0) {
        log_error("no binary in those directories was built with the profile");
        has_failed = true;
    }
    VECTOR_FOREACH(binary, &checker.binaries)
        if (binary->use != USE_RIGHT) {
            log_error("%s %s", binary->path, profile_use_describe(binary->use));
            has_failed = true;
        }
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
